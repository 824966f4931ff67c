"""Reads mathematical expressions and compares them."""

import re

from manymodes.records import Grade
from manymodes.rewards.amounts import NumberReader
from manymodes.rewards.math_process import MathCheckError, verify_in_worker
from manymodes.rewards.notation import SCALE, as_latex, with_carets
from manymodes.rewards.numeric import is_fraction, parse_number, parse_quantity, same_number
from manymodes.rewards.prose import before_reason, fold_characters
from manymodes.rewards.units import fits_unit, is_measure, is_unit, unit_as_text
from manymodes.rewards.whole_numbers import FUNCTION

MAX_RESTATEMENTS = 2
MAX_UNIT_CHARS = 60
_DELIMITED = re.compile(r"(?<!\\)\$\$?([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[()\[\]])|\*\*(?!-?[\d(])|^\*\*|`")
_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end) ?\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = r"(?!(?:sqrt|a?(?:rc)?(?:sin|cos|tan)|log|exp|and)\b)[a-zA-Z]"
_PROSE = re.compile(rf"\b{_WORD}{{3,}} +[a-zA-Z]{{2}}|(?:^|\d +){_WORD}{{4}}|^I ")
_BRACKET_OR_JOINT = re.compile(
    r"(?P<open>[(\[{])|(?P<close>[)\]}])|\\[,;]|(?<=\d),(?=\d{3}(?!\d)|\\!)"
    r"|(?P<comma>[,;]|\\text\{ ?and ?\}|\band\b)|(?P<or>\\text\{ ?or ?\}|\b(?:or|maybe|perhaps|possibly)\b)"
)
_UNIT_START = re.compile(
    r"\\(?:text\w*|mbox|mathrm) ?\{|(?<=[\d})π ])(?:[^\W\dπ]|\\Omega|\\mu|°)|\^\{?\\circ"
)
_NOT_A_UNIT = re.compile(
    rf"(?i)^[a-z]$|{SCALE}|\d(?<!\^\d)(?<!\^-\d)|\b(?:or|and|not|below|negative|squared|sin|cos|tan|log|ln)\b"
)
_LIKE_VARIABLES = re.compile(r"(?:[a-zA-Z]|m[gsNM])(?:\^\d)?(?: [a-zA-Z](?:\^\d)?)*")
_UNIT_AFTER_FORMULA = re.compile(r"(?:(?<=[^\s\\])\$|\\\)) ([^\W\d][^$\\]{0,30}?)[. ]*$")
_APPROXIMATION = re.compile(r",? \((?:about|approx\w*\.?|roughly|≈|~|\$?\\approx) ?[^()]*\)")
_ORDINAL = re.compile(r"(?<=\d)(?:\^\{(?:\\(?:text|mathrm)\{(?:st|nd|rd|th)\}|th)\}|th$)")
_FUNCTION_IN_WORDS = re.compile(rf"(?i)\b{FUNCTION}(?: of)? (?:\$|\\\()")
_SIGN_IN_WORDS = re.compile(r"(?i)(?<![\d$)] )\b(?:negative|minus) (\$|\\\(|(?=[\\√]|sqrt|pi\b))")
_LAYOUT = re.compile(r"\\(?:left|right|displaystyle|q?quad)(?![a-z])|(?<!\\)\\[,;! ]|(?<=\\)[dt](?=frac)")


def parse_expression(text: str) -> str | None:
    """The normal form of a gold answer, which may come in a box."""
    expression = re.sub(r"^\\boxed\{ ?(.*?) ?\}$", r"\1", _tidy(text))
    return expression if _is_complete(expression) and _split_list(expression) else None


def _tidy(text: str) -> str:
    """The expression without delimiters, spacing commands and a closing full stop."""
    return " ".join(_LAYOUT.sub("", _DELIMITER.sub("", text)).split()).rstrip(". ")


def _split_list(expression: str) -> list[str]:
    """The items of "1, 2 or 3". Commas inside brackets and in thousands do not separate."""
    items, start, depth = [], 0, 0
    for token in _BRACKET_OR_JOINT.finditer(expression):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "or" or (token.lastgroup == "comma" and depth == 0):
            items.append(expression[start : token.start()])
            start = token.end()
    return [item.strip() for item in [*items, expression[start:]] if item.strip()]


def _is_complete(expression: str) -> bool:
    return expression.count("{") - expression.count("\\{") == expression.count("}") - expression.count("\\}")


def grade_math(answers: list[str], gold: str) -> Grade | None:
    """Several values are one answer where the gold has several. Elsewhere they must all be the same value."""
    if not answers:
        return None
    gold_items = dict.fromkeys(_split_list(parse_expression(with_carets(fold_characters(gold))) or gold))
    answer, *others = [", ".join(answers)] if len(gold_items) > 1 else answers[::-1]
    try:
        is_single = len(others) <= MAX_RESTATEMENTS and all(equivalent(other, answer) for other in others)
        return Grade(answer, equivalent(answer, ", ".join(gold_items))) if is_single else None
    except MathCheckError as error:
        return Grade(answer, correct=False, error=str(error))


def equivalent(answer: str, gold: str) -> bool:
    """Raises MathCheckError when the comparison fails or runs out of time."""
    if _skeleton(answer) == _skeleton(gold):
        return True
    (values, units), (gold_values, gold_units) = _without_units(answer), _without_units(gold)
    if gold_units and not all(any(fits_unit(each, own) for own in gold_units) for each in units):
        return False
    first, second = parse_number(answer), parse_number(gold)
    if first and second:
        is_same = same_number(first, second, is_share=is_fraction(gold))
        if is_same or "/" not in first + second:  # Only a fraction can have been rounded to a decimal.
            return is_same
    if (units or gold_units) and equivalent(values, gold_values):
        return True
    # What looked like the unit in "2 m" may be a variable after all.
    may_be_variables = all(map(_LIKE_VARIABLES.fullmatch, units + gold_units))
    return may_be_variables and verify_in_worker(as_latex(answer), as_latex(gold))


def _without_units(expression: str) -> tuple[str, list[str]]:
    items = [_split_unit(item) for item in _split_list(expression)]
    return ", ".join(value for value, _ in items), [unit for _, unit in items if unit]


def _split_unit(item: str) -> tuple[str, str]:
    """The value and its unit, if it has one. Letters that could be variables are kept, as in 2ab and 3t."""
    for start in _UNIT_START.finditer(item, max(1, len(item) - MAX_UNIT_CHARS)):
        value, written = item[: start.start()], item[start.start() :]
        if not (value.strip() and _is_complete(value)):
            continue
        unit = unit_as_text(written)
        if start[0].endswith("{"):  # LaTeX says that it is text.
            is_text = re.search(r"[\w})]\s*$", value) and not re.search(r"[=+()]", unit)
            if is_text and (is_measure(unit) or not _NOT_A_UNIT.search(unit)):
                return value.strip(), unit
        elif _is_plain_unit(value, unit):
            return value.strip(), unit
    return item, ""


def _is_plain_unit(value: str, unit: str) -> bool:
    result = value.rpartition("=")[2].strip()
    if re.search("[a-zA-Z]", _COMMAND.sub("", as_latex(result))) or not re.search(r"[\d})π]$|pi$", result):
        return False
    if not _LIKE_VARIABLES.fullmatch(unit):
        return is_unit(unit) if value.endswith(" ") else is_measure(unit)
    # LaTeX ignores spaces, so there they set nothing apart.
    return (
        value.endswith(" ")
        and " " not in unit
        and is_measure(unit)
        and not re.search(r"\\(?!times|cdot)", result)
    )


def _skeleton(expression: str) -> str:
    """Without \\text and without spaces, except those between digits: "1 1/2" is not "11/2"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"\\text\{([^{}]*)\}", r"\1", expression))


class MathReader:
    def __init__(self, gold: str = "") -> None:
        self._numbers = NumberReader(*parse_quantity(gold) or ())

    def stated(self, text: str) -> list[str]:
        claim = re.split(r"(?<!\.[a-z])\.\s+(?=[A-Z])", text, maxsplit=1)[0]
        claim = claim if "\\text" in claim else before_reason(claim)
        claim = _SIGN_IN_WORDS.sub(r"\1-", _APPROXIMATION.sub("", claim))
        if (unit := _UNIT_AFTER_FORMULA.search(claim)) and is_unit(with_carets(unit[1])):
            closing = claim[unit.start() : unit.start(1)]
            claim = rf"{claim[: unit.start()]}\text{{ {unit[1]}}}{closing}"
        if _split_unit(_tidy(with_carets(claim)))[1]:
            return _items(claim)
        return (_formulas(claim) or self._numbers.stated(claim)) if _is_prose(claim) else _items(claim)

    def alone(self, line: str) -> list[str]:
        latex = as_latex(line := line.strip().lstrip("#"))
        has_words = re.search("[a-zA-Z]{2}|=", _COMMAND.sub("", latex))
        return _items(line) if re.search(r"\d|\\(?:pi|frac|sqrt)", latex) and not has_words else []

    def concluded(self, sentence: str) -> list[str]:
        if not _is_prose(sentence):
            return _items(sentence)
        ends_in_formula = sentence.rstrip(".* ").endswith(("$", "\\)", "\\]"))
        return (
            _formulas(_SIGN_IN_WORDS.sub(r"\1-", sentence))[-1:]
            if ends_in_formula
            else self._numbers.concluded(sentence)
        )


def _is_prose(text: str) -> bool:
    words = _COMMAND.sub("#", _DELIMITED.sub("#", text))
    return bool(_PROSE.search(words) and " " in words.strip())


def _formulas(prose: str) -> list[str]:
    if _FUNCTION_IN_WORDS.search(prose):  # "Half of $x$" is not x.
        return []
    return [item for match in _DELIMITED.finditer(prose) for item in _items(match[match.lastindex or 0])]


def _items(text: str) -> list[str]:
    items = _split_list(_ORDINAL.sub("", _tidy(with_carets(text))))
    # A box that was readable has been read as a statement of its own.
    return [] if "\\boxed" in text or (len(items) == 1 and not _is_complete(items[0])) else items
