"""Reads multiple-choice answers, by letter or by text. Options that are chosen together read as "A,C"."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from manymodes.records import OPTION_LETTERS
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import (
    DENIAL,
    INFERENCE,
    PRAISE,
    before_reason,
    first_sentence,
    fold_characters,
    plain,
)

_ONLY_LETTERS = re.compile(r"(?:[\s*_$(\[<{\"']|\\boxed|\\text)*+([a-z]|[A-Z]+)[\s*_$)\]>}\"'.]*")
_OPTION_WORD = either(
    "option|choice|letter|opción|opção|alternativa|letra|вариант|选项", "phương án|đáp án|विकल्प|الخيار"
)
_AFTER_OPTION_WORD = rf"(?i:(?:(?:la |a )?{_OPTION_WORD}s?:?|la) )(?!I (?:would|will|think))\(?([A-Z])\b\)?"
_BRACKETED = r"[(\[<] ?([A-Za-z]) ?[)\]>]|(?<!\()([A-Za-z])\)"
_LOWER_CASE_IN_LIST = r"(?:^|(?<=^.[,/])|(?<=, )|(?<= or )|(?<= and ))([a-z])(?=[,/]|\.?$|\. | (?:or|and) )"
_LABEL = re.compile(r"(?<!\w)" + either(_AFTER_OPTION_WORD, _BRACKETED, _LOWER_CASE_IN_LIST))
_NAMED_TWICE = re.compile(r"\(?\b([A-Z])\b\)?[ .:,(\"'—-]*\(\1\)\)?")  # By its letter, then by its text
_BULLET = re.compile(r"^[-•*] ", re.MULTILINE)
_AND = phrases("and, also, as well as, und, et, y, e, и, 和, 与, と, 및, và, dan, और, و")
_OR = phrases(
    "or, but, (?:al)?though, however, otherwise, maybe, perhaps, possibly, to, vs",
    "o, ou, oder, или, 或者?, 还是, または, か, 또는, hoặc, hay, atau, أو",
)
_OR = either(_OR, "या")  # It ends in a vowel sign, after which `re` sees no word boundary.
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
_BEFORE_CHOICE = r"\b(?:is|be|it's|choose|pick|select|go with|leaves|corresponds to|matches|\w+ly):?"
_CLOSING_SO = r"\bso(?= \(?[A-Z]\W*$)"
_AFTER_CHOICE = either(
    "fits|matches|选项是?正确|是正确",
    "(?:is|seems|could be) (?:the )?(?:correct|right|best|better|answer|most|also)",
)
_ENDORSED = re.compile(rf"{either(_BEFORE_CHOICE, _CLOSING_SO)} \(?([A-Z])\b|\b([A-Z])\)? {_AFTER_CHOICE}")
# "The weakest option is D" ranks the options, and only approval makes that a choice.
_RANKING = re.compile(r"\b(?:option|choice|guess)\b")
_APPROVAL = re.compile(phrases(r"likely, better, remaining, left, only, most \w+, (?:the|my|our) \w+ is"))
_ALL_CORRECT = re.compile(
    r"((?:\(?\b[A-Z]\b\)?(?:,? and |, )?){2,26}) are (?:both |all |the )?(?:correct|right)"
)
_SINGLED_OUT = re.compile(r"^\w+,? (?:[Tt]he )?\(([A-Z])\) (?:is|has) the (?:\w+est|most|only)\b[^(]*$")
_ADJOINING_BOXES = re.compile(r"\}[$ ]*(?:,|,? ?and)[$ ]*\\boxed\{")
_NAMED = re.compile(rf"\(([A-Z])\)|\b([A-Z])(?= or )|\bor ([A-Z])\b|{_ENDORSED.pattern}")


def join_boxes(reply: str) -> str:
    """For a question with several answers, where two boxes joined by "and" are one choice."""
    return _ADJOINING_BOXES.sub(", ", reply)


class ChoiceReader:
    def __init__(self, choices: Sequence[str] | None) -> None:
        self._choices = choices or ()
        self._letters = OPTION_LETTERS[: len(self._choices) or None]

    def stated(self, text: str) -> list[str]:
        run = match[1].upper() if (match := _ONLY_LETTERS.fullmatch(text)) else ""
        if len(run) == 1 and run in self._letters:
            return [run]
        if self._is_copied_option(text):
            return [text[0]]
        written = text[: self._reach]
        # Labelling is slow, and the later sentences matter only after an opening option.
        opening = written[: self._longest] + first_sentence(written[self._longest :])
        if _CHOSEN.match(text := self._labelled(opening)) and opening != written:
            text = self._labelled(written)
        if text.startswith(run) and list(run) == sorted(set(run) & set(self._letters)) != []:
            return [",".join(run)]
        if not (chosen := _CHOSEN.match(text)):
            return self._named(before_reason(first_sentence(text)))
        letters = set(re.findall("[A-Z]", chosen[1]))
        rest = before_reason(first_sentence(text[chosen.end() :].removeprefix(".")))
        other = _ALTERNATIVE.match(rest) if not DENIAL.search(rest) else None
        others = [other[1].strip("()")] if other else re.findall(r" ([A-Z])\. \w", text)
        return [",".join(sorted(letters)), *others] if letters <= set(self._letters) else []

    def alone(self, line: str) -> list[str]:
        # Without the options' texts, whatever follows a label may be that option's text.
        is_item = not self._choices and re.match(r"\(?[A-Z][.):] ", plain(line)) and not DENIAL.search(line)
        is_bare = len(line) < self._reach and _CHOSEN.fullmatch(self._labelled(line).rstrip(". "))
        return self.stated(line) if is_item or is_bare else []

    def concluded(self, sentence: str) -> list[str]:
        """Naming an option is not enough: the sentence must endorse it, or state a fact that ends in it."""
        text = self._labelled(sentence)
        is_fact = text.rstrip(".").endswith(")") and not re.search(r"\b(?:[Ww]e |I |[A-Z]\W*$)", sentence)
        if _RANKING.search(text) and not (PRAISE.search(text) or _APPROVAL.search(text)):
            return []
        if several := _ALL_CORRECT.search(text):
            return self.stated(several[1])
        if (subject := _SINGLED_OUT.match(text)) and INFERENCE.match(text) and not DENIAL.search(text):
            return [subject[1]] if subject[1] in self._letters else []
        concludes = PRAISE.search(text) or INFERENCE.search(text)
        return self._named(text) if concludes and (is_fact or _ENDORSED.search(text)) else []

    def _is_copied_option(self, text: str) -> bool:
        """As the prompt lists it, "B. helium", which spares looking for every other option's text."""
        index = self._letters.find(text[0]) if text[1:3] == ". " and self._choices else -1
        return index >= 0 and text[3:].removesuffix(".") == self._choices[index].removesuffix(".")

    def _named(self, sentence: str) -> list[str]:
        letters = [letter for letter in map("".join, _NAMED.findall(sentence)) if letter in self._letters]
        return [] if DENIAL.search(sentence) or re.search("than|unlike|besides", sentence) else letters

    @cached_property
    def _reach(self) -> int:
        """No answer is longer."""
        return 100 + sum(map(len, self._choices))

    @cached_property
    def _longest(self) -> int:
        """The length of the longest option with its label."""
        return 10 + max(map(len, self._choices), default=0)

    @cached_property
    def _fold(self) -> Callable[[str], str]:
        """Case is ignored unless it tells options apart, as in the genotypes "Aa" and "aa"."""
        return str.lower if len({*map(str.lower, self._choices)}) == len({*self._choices}) else str

    @cached_property
    def _options(self) -> list[tuple[str, str]]:
        """Each unambiguous text, longest first so that "No change" is tried before "No"."""
        texts = [self._fold(plain(fold_characters(choice)).rstrip(". ") or "\n") for choice in self._choices]
        options = sorted(zip(OPTION_LETTERS, texts, strict=False), key=lambda option: -len(option[1]))
        return [
            (k, own) for k, own in options if texts.count(own) == 1 and own.upper() not in set(self._letters)
        ]

    def _labelled(self, text: str) -> str:
        """The text with each option, whether named by its label, its words or both, written as "(B)"."""
        text = _BULLET.sub("", plain(text))
        folded = self._fold(text)
        for letter, words in self._options:
            start = folded.find(words)
            if start >= 0 and _WORDS_START.match(text, start) and _WORDS_END.match(text, start + len(words)):
                text = f"{text[:start]}({letter}){text[start + len(words) :]}"
                folded = self._fold(text)
        text = _LABEL.sub(lambda label: f"({label[label.lastindex or 0].upper()})", text)
        return _NAMED_TWICE.sub(r"(\1)", text) if "(" in text else text
