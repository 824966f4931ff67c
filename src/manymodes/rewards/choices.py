"""Reads multiple-choice answers, given by letter or by the option's text."""

import re
from collections.abc import Callable, Sequence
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
# Letters put forward in prose: "(B)" or "option B"; "it is B."; "B is correct".
_LABELLED = re.compile(r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|(?<![\w(])([A-Z])\)")
_NAMED = re.compile(r"\b(?:is|be|choose|pick|select|with|likely|probably|clearly):? ([A-Z])(?=[.,:)]|$| or )")
_PRAISED = re.compile(r"\b([A-Z]) (?:is|could be|might be) (?:the )?(?:correct|right|best|answer|also)\b")
_JOINT = re.compile(r"(?:[\s,;/&|+\-(\[]|\b(?:or|and|to|through|maybe|perhaps|possibly|also)\b)*+", re.I)
_ALTERNATIVE = re.compile(r"\b(?:or|and|but|though|otherwise|else|maybe|perhaps|possibly)\b", re.I)
# What follows an option that is offered, where one that is discussed would have more words.
_ITEM_END = re.compile(r"[\s.)\]\"']*(?:$|[,;/\n]|(?:or|and)\b|\(?[A-Z](?:[.):]|$| [A-Z]\b))")
_LIST_ITEM = re.compile(r"(?<!\S)\(?([A-Z])[.):] ")
_CONCLUSION = re.compile(
    r"\b(?:therefore|thus|hence|so|answer|correct|best|closest|corresponds|matches|choose|pick|select)\b",
    re.I,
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
    def _fold(self) -> Callable[[str], str]:
        """Case is ignored unless it tells options apart, as in the genotypes "Aa" and "aa"."""
        return str.lower if len({each.lower() for each in self._choices}) == len(set(self._choices)) else str

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Each unambiguous text by letter, longest first so that "No change" is tried before "No"."""
        texts = [self._fold(plain(choice).rstrip(".")) for choice in self._choices]
        options = sorted(zip(self._letters, texts, strict=False), key=lambda option: -len(option[1]))
        return {letter: text for letter, text in options if text and texts.count(text) == 1}

    def _leading_option(self, text: str) -> tuple[str | None, str]:
        """The option that the text starts with, and what follows its letter and its own words."""
        label = _LETTER.match(text)
        labelled = label[label.lastindex or 0].upper() if label else "?"
        for letter, own in self._texts.items():
            rest = self._after_text_of(letter, text)
            if rest is not None and _ITEM_END.match(rest) and (len(own) > 1 or labelled not in self._letters):
                return letter, rest
        if label is None or labelled not in self._letters:
            return None, text
        rest = text[label.end() :]
        after_text = self._after_text_of(labelled, rest.lstrip(_SPACING + ",("))
        return labelled, rest if after_text is None else after_text

    def _after_text_of(self, letter: str, text: str) -> str | None:
        own = self._texts.get(letter)
        if not own or self._fold(text[: len(own)]) != own or re.match(r"\w|[.,/]\d", text[len(own) :]):
            return None
        return text[len(own) :]

    def _further_options(self, first: str, rest: str) -> list[str]:
        """Other options offered with the first one. Options that are only discussed do not count."""
        if not rest.strip(_SPACING):
            return []
        following = _JOINT.sub("", rest.lstrip(_SPACING), count=1)
        letter, after = self._leading_option(following)
        is_alternative = _ALTERNATIVE.search(rest.removesuffix(following))
        if letter and letter != first and (is_alternative or _ITEM_END.match(after)):
            return [letter]
        if DENIAL.search(rest):
            return []
        claim = before_reason(first_sentence(rest.lstrip(".)")))
        if alternative := _ALTERNATIVE.search(claim):
            other = claim[alternative.end() :].strip()
            letter, after = self._leading_option(other)
            return [letter] if letter and _ITEM_END.match(after) else self._labels(other)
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
        unmatched = self._fold(sentence)
        for letter, text in self._texts.items():
            # A text of one letter would be found in the article "a".
            if text in unmatched and (len(text) > 1 or text.isdigit()):
                unmatched, found = re.subn(rf"(?<![\w.-]){re.escape(text)}(?!\w|[.,/]\d)", "#", unmatched)
                if found:
                    letters.append(letter)
        return letters

    def _labels(self, text: str) -> list[str]:
        matches = (match for pattern in (_LABELLED, _NAMED, _PRAISED) for match in pattern.finditer(text))
        return [letter for match in matches if (letter := match[match.lastindex or 0]) in self._letters]
