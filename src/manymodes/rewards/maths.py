"""Reads mathematical expressions and compares them."""

import re
from fractions import Fraction

from manymodes.rewards.math_process import verify_in_worker
from manymodes.rewards.notation import as_latex
from manymodes.rewards.numeric import NumberReader, parse_number
from manymodes.rewards.prose import DENIAL, DOUBT, before_reason

_DELIMITED = re.compile(r"(?<!\\)\$\$?([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[()\[\]])|\*\*(?![\d(])|^\*\*|`")
_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end) ?\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = r"(?!(?:sqrt|a?(?:rc)?(?:sin|cos|tan)|log|exp|and)\b)[a-zA-Z]"
_PROSE = re.compile(rf"\b{_WORD}{{3,}} +[a-zA-Z]{{2}}|(?:^|\d +){_WORD}{{4}}|^I ")
_BRACKET_OR_JOINT = re.compile(
    r"(?P<open>[(\[{])|(?P<close>[)\]}])|\\[,;]|(?<=\d),(?=\d{3}(?!\d)|\\!)"
    r"|(?P<comma>[,;]|\\text\{ ?and ?\}|\band\b)|(?P<or>\\text\{ ?or ?\}|\b(?:or|maybe|perhaps|possibly)\b)"
)
_LAYOUT = re.compile(r"\\(?:left|right|displaystyle|q?quad)(?![a-z])|(?<!\\)\\[,;! ]|(?<=\\)[dt](?=frac)")


def tidy_math(text: str) -> str:
    """The expression without delimiters, spacing commands and a closing full stop."""
    return " ".join(_LAYOUT.sub("", _DELIMITER.sub("", text)).split()).rstrip(". ")


def split_list(expression: str) -> list[str]:
    """The items of "1, 2 or 3". Commas inside brackets and in thousands do not separate."""
    items, start, depth = [], 0, 0
    for token in _BRACKET_OR_JOINT.finditer(expression):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "or" or (token.lastgroup == "comma" and depth == 0):
            items.append(expression[start : token.start()])
            start = token.end()
    return [item.strip() for item in [*items, expression[start:]] if item.strip()]


def is_complete(expression: str) -> bool:
    grouping = expression.replace("\\{", "").replace("\\}", "")
    return grouping.count("{") == grouping.count("}")


def equivalent(answer: str, gold: str) -> bool:
    """Raises MathCheckError when the comparison fails or runs out of time."""
    if _skeleton(answer) == _skeleton(gold):
        return True
    answer_number, gold_number = parse_number(answer), parse_number(gold)
    if answer_number and gold_number:
        if answer_number == gold_number:
            return True
        if Fraction(answer_number).denominator == Fraction(gold_number).denominator == 1:
            return False
    return verify_in_worker(as_latex(answer), as_latex(gold))


def _skeleton(expression: str) -> str:
    """Without \\text and without spaces, except those between digits: "1 1/2" is not "11/2"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"\\text\{([^{}]*)\}", r"\1", expression))


class MathReader:
    def stated(self, text: str) -> list[str]:
        claim = re.split(r"(?<!\.[a-z])\.\s+(?=[A-Z])", text, maxsplit=1)[0]
        if "\\text" not in claim:
            claim = before_reason(claim)
        if _is_prose(claim):
            return _formulas(claim) or NumberReader().stated(claim)
        return _items(claim)

    def alone(self, line: str) -> list[str]:
        line = line.strip().lstrip("#")
        latex = as_latex(line)
        is_formula = re.search(r"\d|\\(?:pi|frac|sqrt)", latex) and not re.search(
            "[a-zA-Z]{2}|=", _COMMAND.sub("", latex)
        )
        return _items(line) if is_formula else []

    def concluded(self, sentence: str) -> list[str]:
        if DENIAL.search(sentence) or not is_complete(sentence):
            return []
        formulas = _formulas(sentence) if _is_prose(sentence) else _items(sentence)
        if DOUBT.search(sentence) or not _is_prose(sentence):
            return formulas or NumberReader().concluded(sentence)
        ends_in_formula = sentence.rstrip(".* ").endswith(("$", "\\)", "\\]"))
        return formulas[-1:] if ends_in_formula else NumberReader().concluded(sentence)


def _is_prose(text: str) -> bool:
    words = _COMMAND.sub("#", _DELIMITED.sub("#", text))
    return bool(_PROSE.search(words) and " " in words.strip())


def _formulas(prose: str) -> list[str]:
    return [item for match in _DELIMITED.finditer(prose) for item in _items(match[match.lastindex or 0])]


def _items(text: str) -> list[str]:
    items = split_list(tidy_math(text))
    # A box that was readable has been read as a statement of its own.
    return [] if "\\boxed" in text or (len(items) == 1 and not is_complete(items[0])) else items
