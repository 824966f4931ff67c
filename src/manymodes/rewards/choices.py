"""Reads multiple-choice answers, by letter or by text. Options that are chosen together read as "A,C"."""

import re
from collections.abc import Sequence
from functools import cached_property

from manymodes.records import OPTION_LETTERS
from manymodes.rewards.prose import DENIAL, PRAISE, before_reason, first_sentence, fold_characters, plain

_ONLY_LETTERS = re.compile(r"(?:[\s*_$(\[<{\"']|\\boxed|\\text)*+([a-z]|[A-Z]+)[\s*_$)\]>}\"'.]*")
_LABEL = re.compile(
    r"(?<!\w)(?:(?i:(?:(?:la |a )?(?:option|choice|letter|opción|opção|letra|вариант|选项)s?:?|la) )"
    r"\(?([A-Z])\b\)?|[(\[<] ?([A-Za-z]) ?[)\]>]|(?<!\()([A-Za-z])\)"
    r"|(?:^|(?<=^.[,/])|(?<=, )|(?<= or )|(?<= and ))([a-z])(?=[,/]|\.?$|\. | (?:or|and) ))"
)
_AND = r"\b(?:and|also|as well as|und|et|y|e|и|和|与|と|및)\b"
_OR = r"\b(?:or|but|though|otherwise|maybe|perhaps|possibly|to|vs|o|ou|oder|или|或者?|还是|または|か|또는)\b"
# "A" and "I" before an ordinary word are English, and "B-cell" and "B12" are names.
_OPTION = (
    rf"(?:\([A-Z]\)|\b(?![AI] (?!{_AND}|{_OR}|(?:is|because|since|as|if|with|for|seems|porque)\b)[a-z])"
    r"[A-Z](?![\w'’)]|\+(?![A-Z])|-\w\w))"
)
_WORDS_END = re.compile(rf"(?!\w|[.,/]\d|['’]s| (?!{_AND}|{_OR}|is |are |because|since)[a-z])")
_WORDS_START = re.compile(r"(?<![\w.-])(?<!\d[/,:^])")
_OFFERED = rf"{_OPTION}(?! (?:is|was|has|does)\b(?! also| correct| possible))"
_CHOSEN = re.compile(rf"(?:[Bb]oth |\[[\"']?)?({_OPTION}(?:(?:[\s,;&+•\"']|{_AND})*+{_OFFERED})*)")
_ALTERNATIVE = re.compile(rf"(?:[ .:/|(-]*|[^A-Z(]*?(?:{_OR}[^A-Z(]*|(?:,|{_AND}) )|.*?\(or )({_OFFERED})")
_ENDORSED = re.compile(
    r"\b(?:is|be|it's|choose|pick|select|go with|leaves|corresponds to|matches|\w+ly):? \(?([A-Z])\b"
    r"|\b([A-Z])\)? (?:fits|matches|(?:is|seems|could be) (?:the )?(?:correct|right|best|answer|most|also))"
)
_NAMED = re.compile(rf"\(([A-Z])\)|\b([A-Z])(?= or )|\bor ([A-Z])\b|{_ENDORSED.pattern}")


class ChoiceReader:
    def __init__(self, choices: Sequence[str] | None) -> None:
        self._choices = choices or ()
        self._letters = set(OPTION_LETTERS[: len(self._choices) or None])
        self._reach = 100 + sum(map(len, self._choices))  # No answer is longer.
        # Case is ignored unless it tells options apart, as in the genotypes "Aa" and "aa".
        self._fold = str.lower if len({*map(str.lower, self._choices)}) == len({*self._choices}) else str

    def stated(self, text: str) -> list[str]:
        run = match[1].upper() if (match := _ONLY_LETTERS.fullmatch(text)) else ""
        if run in self._letters:
            return [run]
        text = self._labelled(text[: self._reach])
        if text.startswith(run) and list(run) == sorted(set(run) & self._letters) != []:
            return [",".join(run)]
        if not (chosen := _CHOSEN.match(text)):
            return self._named(before_reason(first_sentence(text)))
        letters = set(re.findall("[A-Z]", chosen[1]))
        rest = before_reason(first_sentence(text[chosen.end() :].removeprefix(".")))
        other = _ALTERNATIVE.match(rest) if not DENIAL.search(rest) else None
        others = [other[1].strip("()")] if other else re.findall(r" ([A-Z])\. \w", text)
        return [",".join(sorted(letters)), *others] if letters <= self._letters else []

    def alone(self, line: str) -> list[str]:
        # Without the options' texts, whatever follows a label may be that option's text.
        is_item = not self._choices and re.match(r"\(?[A-Z][.):] ", plain(line)) and not DENIAL.search(line)
        is_bare = len(line) < self._reach and _CHOSEN.fullmatch(self._labelled(line).rstrip(". "))
        return self.stated(line) if is_item or is_bare else []

    def concluded(self, sentence: str) -> list[str]:
        """Naming an option is not enough: the sentence must endorse it, or state a fact that ends in it."""
        text = self._labelled(sentence)
        is_fact = text.rstrip(".").endswith(")") and not re.search(r"\b(?:[Ww]e |I |[A-Z]\W*$)", sentence)
        concludes = PRAISE.search(text) or re.search(r"\b(?i:therefore|thus|hence|so)\b", text)
        return self._named(text) if concludes and (is_fact or _ENDORSED.search(text)) else []

    def _named(self, sentence: str) -> list[str]:
        letters = [letter for letter in map("".join, _NAMED.findall(sentence)) if letter in self._letters]
        return [] if DENIAL.search(sentence) or re.search("than|unlike|besides", sentence) else letters

    @cached_property
    def _options(self) -> list[tuple[str, str]]:
        """Each unambiguous text, longest first so that "No change" is tried before "No"."""
        texts = [self._fold(plain(fold_characters(choice)).rstrip(". ") or "\n") for choice in self._choices]
        options = sorted(zip(OPTION_LETTERS, texts, strict=False), key=lambda option: -len(option[1]))
        return [(k, own) for k, own in options if texts.count(own) == 1 and own.upper() not in self._letters]

    def _labelled(self, text: str) -> str:
        """The text with each option, whether named by its label, its words or both, written as "(B)"."""
        text = re.sub(r"(?m)^[-•*] ", "", plain(text))
        for letter, words in self._options:
            start = self._fold(text).find(words)
            if start >= 0 and _WORDS_START.match(text, start) and _WORDS_END.match(text, start + len(words)):
                text = f"{text[:start]}({letter}){text[start + len(words) :]}"
        text = _LABEL.sub(lambda label: f"({label[label.lastindex or 0].upper()})", text)
        return re.sub(r"\(?\b([A-Z])\b\)?[ .:,(\"'—-]*\(\1\)\)?", r"(\1)", text) if "(" in text else text
