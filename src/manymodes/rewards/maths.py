"""Reads mathematical expressions and compares them."""

import re

from manymodes.records import Grade
from manymodes.rewards.math_process import MathCheckError, verify_in_worker
from manymodes.rewards.notation import SCALE, UNIT, as_latex, with_carets
from manymodes.rewards.numeric import NumberReader, parse_number, same_number
from manymodes.rewards.prose import before_reason, fold_characters, plain

MAX_RESTATEMENTS = 2
_DELIMITED = re.compile(r"(?<!\\)\$\$?([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[()\[\]])|\*\*(?!-?[\d(])|^\*\*|`")
_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end) ?\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = r"(?!(?:sqrt|a?(?:rc)?(?:sin|cos|tan)|log|exp|and)\b)[a-zA-Z]"
_PROSE = re.compile(rf"\b{_WORD}{{3,}} +[a-zA-Z]{{2}}|(?:^|\d +){_WORD}{{4}}|^I ")
_BRACKET_OR_JOINT = re.compile(
    r"(?P<open>[(\[{])|(?P<close>[)\]}])|\\[,;]|(?<=\d),(?=\d{3}(?!\d)|\\!)"
    r"|(?P<comma>[,;]|\\text\{ ?and ?\}|\band\b)|(?P<or>\\text\{ ?or ?\}|\b(?:or|maybe|perhaps|possibly)\b)"
)
_QUANTITY = re.compile(rf"^((?:[^a-zA-Z]|\\[a-z]+)*[\d}}])(?: +|(?=[ckm]))((?:{UNIT}|[CK])(?:[/^]\w+)*)$")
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
    first, second = parse_number(answer), parse_number(gold)
    # Only a fraction can have been rounded to a decimal.
    if first and second and ((is_same := same_number(first, second)) or "/" not in first + second):
        return is_same
    # Math-Verify drops the words after a value, and so would take 5 km or 5 million for 5 m.
    units = {match[2].replace("L", "l") for side in (answer, gold) if (match := _QUANTITY.match(plain(side)))}
    scales = {tuple(re.findall(rf"\d *({SCALE})", plain(side))) for side in (answer, gold)}
    values = (as_latex(_QUANTITY.sub(r"\1", side)) for side in (answer, gold))
    return len(units) < 2 and len(scales) < 2 and verify_in_worker(*values)


def _skeleton(expression: str) -> str:
    """Without \\text and without spaces, except those between digits: "1 1/2" is not "11/2"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"\\text\{([^{}]*)\}", r"\1", expression))


class MathReader:
    def stated(self, text: str) -> list[str]:
        claim = re.split(r"(?<!\.[a-z])\.\s+(?=[A-Z])", text, maxsplit=1)[0]
        claim = claim if "\\text" in claim else before_reason(claim)
        return (_formulas(claim) or NumberReader().stated(claim)) if _is_prose(claim) else _items(claim)

    def alone(self, line: str) -> list[str]:
        latex = as_latex(line := line.strip().lstrip("#"))
        has_words = re.search("[a-zA-Z]{2}|=", _COMMAND.sub("", latex))
        return _items(line) if re.search(r"\d|\\(?:pi|frac|sqrt)", latex) and not has_words else []

    def concluded(self, sentence: str) -> list[str]:
        if not _is_prose(sentence):
            return _items(sentence)
        ends_in_formula = sentence.rstrip(".* ").endswith(("$", "\\)", "\\]"))
        return _formulas(sentence)[-1:] if ends_in_formula else NumberReader().concluded(sentence)


def _is_prose(text: str) -> bool:
    words = _COMMAND.sub("#", _DELIMITED.sub("#", text))
    return bool(_PROSE.search(words) and " " in words.strip())


def _formulas(prose: str) -> list[str]:
    return [item for match in _DELIMITED.finditer(prose) for item in _items(match[match.lastindex or 0])]


def _items(text: str) -> list[str]:
    items = _split_list(_tidy(with_carets(text)))
    # A box that was readable has been read as a statement of its own.
    return [] if "\\boxed" in text or (len(items) == 1 and not _is_complete(items[0])) else items
