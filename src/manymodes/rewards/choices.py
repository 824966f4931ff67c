"""Reads multiple-choice answers, by letter or by text. Options that are chosen together read as "A,C"."""

import re
from collections.abc import Sequence

from manymodes.records import OPTION_LETTERS
from manymodes.rewards.prose import DENIAL, PRAISE, before_reason, first_sentence, fold_characters, plain

_ONLY_LETTERS = re.compile(r"[\s*_$(\[<\"']*([a-z]|[A-Z]+)[\s*_$)\]>\"'.]*")
_LABEL = re.compile(
    r"(?i:\b(?:(?:la |a )?(?:option|choice|letter|opción|opção|letra|вариант|选项)s?:?|la) )\(?([A-Z])\b\)?"
    r"|(?<!\w)[(\[<] ?([A-Za-z]) ?[)\]>]|(?<![\w(])([A-Za-z])\)"
    r"|(?:^|(?<=^.[,/])|(?<=, )|(?<= or )|(?<= and ))([a-z])(?=[,/]|\.?$|\. | (?:or|and) )"
)
_AND = r"\b(?:and|also|as well as|und|et|y|e|и|和|与|と|및)\b"
_OR = r"\b(?:or|but|though|otherwise|maybe|perhaps|possibly|to|vs|o|ou|oder|или|或者?|还是|または|か|또는)\b"
# "A" and "I" before an ordinary word are English, and "B-cell" and "B12" are names.
_OPTION = (
    rf"(?:\([A-Z]\)|\b(?![AI] (?!{_AND}|{_OR}|(?:is|because|since|as|if|with|for|seems|porque)\b)[a-z])"
    r"[A-Z](?![\w'’)]|\+(?![A-Z])|-\w\w))"
)
_WHOLE = rf"(?<![\w.-])(?<!\d[/,:^]){{}}(?!\w|[.,/]\d|['’]s| (?!{_AND}|{_OR}|is |are |because|since)[a-z])"
_OFFERED = rf"{_OPTION}(?! (?:is|was|has|does)\b(?! also| correct| possible))"
_CHOSEN = re.compile(rf"(?:[Bb]oth |\[[\"']?)?({_OPTION}(?:(?:[\s,;&+•\"']|{_AND})*+{_OFFERED})*)")
_ALTERNATIVE = re.compile(rf"(?:[ .:/|(-]*|[^A-Z(]*?(?:{_OR}[^A-Z(]*|(?:,|{_AND}) )|.*?\(or )({_OFFERED})")
_NAMED = re.compile(
    r"\(([A-Z])\)|\b(?:is|be|choose|pick|select|with|\w+ly|either|or):? ([A-Z])(?=[.,:]|$| or)"
    r"|\b([A-Z]) (?:or|(?:is|could be|might be) (?:the )?(?:correct|right|best|answer|also))\b"
)
_CONCLUSION = re.compile(r"\b(?i:therefore|thus|hence|so)\b(?:.*\b(?P<verb>is|be):? \(?[A-Z]\b)?")
_COMPARISON = re.compile(r"\b(?:than|unlike|less|least|distractor|trap|out|but)\b")


class ChoiceReader:
    def __init__(self, choices: Sequence[str] | None) -> None:
        self._choices = choices or ()
        self._letters = set(OPTION_LETTERS[: len(choices)] if choices else OPTION_LETTERS)

    def stated(self, text: str) -> list[str]:
        run = match[1].upper() if (match := _ONLY_LETTERS.fullmatch(text)) else ""
        if run in self._letters:
            return [run]
        text = self._labelled(text)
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
        return self.stated(line) if is_item or _CHOSEN.fullmatch(self._labelled(line).rstrip(". ")) else []

    def concluded(self, sentence: str) -> list[str]:
        """Naming an option is not enough: the sentence must endorse it, or conclude with its text."""
        text = self._labelled(sentence)
        ends_in_text = text.rstrip(".").endswith(")") and not re.search(r"\b[A-Z]\W*$", sentence)
        conclusion = _CONCLUSION.search(text)
        is_endorsed = PRAISE.search(text) or (conclusion and (ends_in_text or conclusion["verb"]))
        return self._named(text) if is_endorsed and not _COMPARISON.search(text) else []

    def _named(self, sentence: str) -> list[str]:
        letters = [] if DENIAL.search(sentence) else map("".join, _NAMED.findall(sentence))
        return [letter for letter in letters if letter in self._letters]

    def _labelled(self, text: str) -> str:
        """The text with each option, whether named by its label, its words or both, written as "(B)"."""
        text = re.sub(r"(?m)^[-•*] ", "", plain(text))
        options = [plain(fold_characters(choice)).rstrip(". ") for choice in self._choices]
        # Case is ignored unless it tells options apart, as in the genotypes "Aa" and "aa".
        flags = re.I if len(set(map(str.lower, options))) == len(set(options)) else re.NOFLAG
        for letter, words in sorted(zip(OPTION_LETTERS, options, strict=False), key=lambda x: -len(x[1])):
            is_distinct = words and options.count(words) == 1 and words.upper() not in self._letters
            if is_distinct and words.lower() in text.lower():
                text = re.sub(_WHOLE.format(re.escape(words)), f"({letter})", text, flags=flags)
        text = _LABEL.sub(lambda label: f"({label[label.lastindex or 0].upper()})", text)
        return re.sub(r"\(?\b([A-Z])\b\)?[ .:,(\"'—-]*\(\1\)\)?", r"(\1)", text)
