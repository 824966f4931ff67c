"""Reads multiple-choice answers, given by letter or by the option's text."""

import re
from collections.abc import Sequence
from functools import cached_property

from manymodes.records import OPTION_LETTERS
from manymodes.rewards.prose import DENIAL, before_reason, first_sentence, plain

_ONLY_A_LETTER = re.compile(r"[\s*_$(\[<\"']*([A-Za-z])[\s*_$)\]>\"'.]*")
_LETTER = re.compile(
    r"(?i:(?:option|choice|letter)s?:? )?"
    r"(?:[(\[<] ?([A-Za-z]) ?[)\]>]"
    r"|([a-z])(?=[).,/]|$| (?:or|and) )"
    # "A" and "I" before an ordinary word are English, and "B-cell" and "B12" are names.
    r"|(?![AI] (?!(?:or|and|is|because|since|as|but|if|with|for|seems)\b)[a-z])([A-Z])(?!\w|['’+]|-\w\w))"
)
_LABELLED = re.compile(r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|(?<![\w(])([A-Z])\)")
_NAMED = re.compile(r"\b(?:is|be|choose|pick|select|with|likely|probably|clearly):? ([A-Z])(?=[.,:)]|$| or )")
_PRAISED = re.compile(r"\b([A-Z]) is (?:the )?(?:correct|right|best|answer)\b")
_JOINT = re.compile(r"(?:[\s,;/&|+\-(\[]|\b(?:or|and|to|through|maybe|perhaps|possibly|also)\b)*+", re.I)
_ALTERNATIVE = re.compile(r"\b(?:or|and|but|maybe|perhaps|possibly)\b", re.I)
_ITEM_END = re.compile(r"[\s.)\]\"']*(?:$|[,;/\n]|(?:or|and)\b|\(?[A-Z][.):])")
_LIST_ITEM = re.compile(r"(?<!\S)\(?([A-Z])[.):] ")
_CONCLUSION = re.compile(
    r"\b(?:therefore|thus|hence|so|answer|correct|best|choose|pick|select|go with)\b", re.I
)
_SPACING = " \t.):-–—*\"'"


class ChoiceReader:
    def __init__(self, choices: Sequence[str] | None) -> None:
        self._choices = choices or ()
        self._letters = OPTION_LETTERS[: len(choices)] if choices else OPTION_LETTERS

    def stated(self, text: str) -> list[str]:
        if letter := self._only_letter(text):
            return [letter]
        text = plain(text)
        letter, rest = self._leading_option(text)
        if letter is None:
            return self._mentioned(before_reason(first_sentence(text)))
        return [letter, *self._further_options(letter, rest)]

    def alone(self, line: str) -> list[str]:
        line = plain(line).lstrip("-• ")
        letter, rest = self._leading_option(line)
        if letter is None:
            return []
        # Without the options' texts, whatever follows a label may be that option's text.
        labelled = not self._choices and _LIST_ITEM.match(line) and not DENIAL.search(line)
        return self.stated(line) if labelled or _ITEM_END.match(rest) else []

    def concluded(self, sentence: str) -> list[str]:
        return self._mentioned(plain(sentence)) if _CONCLUSION.search(sentence) else []

    def _only_letter(self, text: str) -> str | None:
        match = _ONLY_A_LETTER.fullmatch(text)
        return match[1].upper() if match and match[1].upper() in self._letters else None

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Each option's text by letter, longest first so that "No change" is tried before "No"."""
        texts = zip(
            self._letters, (plain(choice).rstrip(".").lower() for choice in self._choices), strict=False
        )
        return dict(sorted((item for item in texts if item[1]), key=lambda item: -len(item[1])))

    def _leading_option(self, text: str) -> tuple[str | None, str]:
        """The option that the text starts with, and what follows its letter and its own words."""
        label = _LETTER.match(text)
        for letter in self._texts:
            rest = self._after_text_of(letter, text)
            if rest is not None and _ITEM_END.match(rest) and not (label and len(self._texts[letter]) <= 1):
                return letter, rest
        if label and (letter := label[label.lastindex or 0].upper()) in self._letters:
            rest = text[label.end() :]
            after_text = self._after_text_of(letter, rest.lstrip(_SPACING + ",("))
            return letter, rest if after_text is None else after_text
        return None, text

    def _after_text_of(self, letter: str, text: str) -> str | None:
        own = self._texts.get(letter)
        if not own or text[: len(own)].lower() != own or re.match(r"\w|[.,/]\d", text[len(own) :]):
            return None
        return text[len(own) :]

    def _further_options(self, first: str, rest: str) -> list[str]:
        """Other options offered with the first one. Options that are only discussed do not count."""
        if not rest.strip(_SPACING):
            return []
        if (joint := _JOINT.match(following := rest.lstrip(_SPACING))) is not None:
            letter, after = self._leading_option(following[joint.end() :])
            if letter and letter != first and (_ITEM_END.match(after) or _ALTERNATIVE.search(joint[0])):
                return [letter]
        claim = before_reason(first_sentence(rest.lstrip(".)")))
        if DENIAL.search(rest):
            return []
        if alternative := _ALTERNATIVE.search(claim):
            other = claim[alternative.end() :].strip()
            return self._labels(other) or (self.alone(other) if self._choices else [])
        listed = _LIST_ITEM.findall(rest)
        return listed if listed and ord(listed[0]) == ord(first) + 1 else []

    def _mentioned(self, sentence: str) -> list[str]:
        """The options that a sentence of prose puts forward."""
        if DENIAL.search(sentence):
            return []
        if letters := self._labels(sentence):
            others = _ALTERNATIVE.split(sentence)
            return letters + [letter for other in others if (letter := self._only_letter(other))]
        if sentence.lower().startswith(("either ", "both ", "one of ")):
            return [letter for letter in re.findall(r"\b[A-Z]\b", sentence) if letter in self._letters]
        lowered = sentence.lower()
        for letter, text in self._texts.items():
            lowered, found = re.subn(rf"(?<![\w.-]){re.escape(text)}(?!\w|[.,/]\d)", "\0", lowered)
            if found and (len(text) > 1 or text.isdigit()):
                letters.append(letter)
        return letters

    def _labels(self, text: str) -> list[str]:
        matches = (match for pattern in (_LABELLED, _NAMED, _PRAISED) for match in pattern.finditer(text))
        return [letter for match in matches if (letter := match[match.lastindex or 0]) in self._letters]
