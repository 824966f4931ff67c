"""How an answer without options will be compared, where the user has not said. Its own row decides."""

import re
from contextlib import suppress
from math import gcd

from manymodes.data.answer_key import LETTERS
from manymodes.data.entries import Entry
from manymodes.data.roles import setting
from manymodes.data.rows import is_prose
from manymodes.records import Kind
from manymodes.rewards import check_gold

_LATEX = re.compile(r"\\[a-zA-Z{]|\w\^")
_NUMBER_IN_LATEX = re.compile(r"\\%|^-?10\^[{(]?[-+]?\d")
"""These compare alike as maths, which is how stored runs have them."""
_FORMULA = re.compile(r"[\d+*/=<>]| - ")
_WORD = re.compile(r"\b(?!sqrt|sin|cos|tan|log|exp)[^\W\d]{2}")
_CODE_OR_DATE = re.compile(r"[A-Z][^\W\d]*\d\w*|\d+(?:[-/.]\d+){2}|\d+:\d\d")
_RANGE_OR_QUANTITY = re.compile(r"[\d.]+ ?[-–] ?[\d.]+ ?%?|-?[\d.,]+ [^\W\d](?:/[^\W\d])?")
_TEMPERATURE = re.compile(r"[-−]?[\d.,]+ ?(?:[°º] ?[CF]|[℃℉])")
_ZERO_LED = re.compile(r"0\d+")
_HOLDS_ALIASES = re.compile(r"alias|accept|possible|\.text$", re.IGNORECASE)
_PRESSURE = re.compile(r"(\d{2,3})/([2-9]\d|1\d\d)")
_BRACKETED_UNIT = re.compile(r"(.+?) \((?!or )([^\W\d]+(?:[ /.-][^\W\d]*)*)\)")
_PLACEHOLDER = re.compile(r"#?n/a|nan|null|tbd|[?-]+", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,})|\d+(?:[. ]\d{3})+,\d+) ?[%€]?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-$€ ]*([1-9]\d{0,2})[.,](\d{3}) ?[%€]?")
_LEDGER_NEGATIVE = re.compile(r"\(\$?\d+(?:\.\d+)?\)|\(\$?\d{1,3}(?:,\d{3})+\.\d+\)|[\d,.]+-")
_LISTS_OPTIONS = re.compile(r"\bA[.)].{1,200}\bB[.)]", re.DOTALL)
_LIST = re.compile(r"""\[(?:['"]|[^\W\d]{2}[\w ]*,).*\]|\w\w[\w .]*(?:\| ?\w\w[\w .]*)+""")
_SUM = re.compile(r"\d[\d. ]*(?:[-+*/x×] ?\d[\d. ]*)+= ?-?[\d.]+")
_WORKING = re.compile(r"\d\.$|\b(?:so|therefore|thus|hence|get|gives)\b.*\d|\d,? because |=.*\d.*\.$", re.I)


def kind_of(gold: str) -> Kind:
    if _is_no_arithmetic(gold):
        return "text"
    if as_number(gold) and not _NUMBER_IN_LATEX.search(gold):
        return "number"
    is_formula = _FORMULA.search(gold) and not _WORD.search(gold) and not _CODE_OR_DATE.fullmatch(gold)
    return "math" if is_formula or _LATEX.search(gold) else "text"


def as_number(gold: str) -> str | None:
    with suppress(ValueError):
        return check_gold(gold, "number")
    return None


def without_bracketed_unit(gold: str) -> str:
    """`7 (ducks)` is 7, but `7 (million)` is not."""
    if len(gold) < 100 and (match := _BRACKETED_UNIT.fullmatch(gold)) and (number := as_number(match[1])):
        return (len(match[2]) > 3 and as_number(f"{match[1]} {match[2]}")) or number
    return gold


def check_open_answer(entry: Entry, has_letters: bool) -> None:
    """`has_letters` tells whether the file's other answers name options."""
    if doubt := _two_readings(entry):
        raise ValueError(f"the answer {entry.answer!r:.60} {doubt}")
    if doubt := _doubt(entry, has_letters):
        raise ValueError(
            f"the answer {entry.answer!r:.60} {doubt}. If it is right as it is, set data.kind in the recipe, "
            "or --kind on the command line"
        )


def _two_readings(entry: Entry) -> str | None:
    gold = entry.answer
    if entry.row.decimal_commas and (number := _THOUSANDS_OR_DECIMALS.fullmatch(gold)):
        whole, rest = number.groups()
        decimals = rest.rstrip("0").ljust(1, "0") if rest.endswith("0") else f"{rest}0"  # Never three.
        return (
            f"could have decimals or thousands, since such sheets often have decimal commas; write "
            f"{whole}.{decimals} or {whole}{rest}. If points mark decimals throughout, set data.kind=number"
        )
    if _ZERO_LED.fullmatch(gold) and len(gold) <= 3:  # AIME pads its answers to three digits.
        return "may be a padded number or a code; set data.kind to number, or to text to require the zeros"
    if entry.more_answers and not _has_aliases(entry):
        return (
            f"is listed with {entry.more_answers[0]!r:.60}. If all are required, write them as one text; "
            "if any one is right, set data.kind=text (--kind text)"
        )
    return None


def _has_aliases(entry: Entry) -> bool:
    """Whether the answers are wordings of one, as their columns or their shared words show."""
    answers = (entry.answer, *entry.more_answers)
    if numbers := {*map(as_number, answers)} - {None}:
        return len(numbers) == 1
    column, *others = entry.roles["answer"]
    if others or _HOLDS_ALIASES.search(column) or isinstance(entry.row.peek(column), dict):  # As in SQuAD.
        return True
    shortest, *longer = sorted((set(re.findall(r"\w+", each.casefold())) for each in answers), key=len)
    return all(shortest <= words for words in longer)


def _doubt(entry: Entry, has_letters: bool) -> str | None:
    gold = entry.answer
    if LETTERS.fullmatch(gold) and (has_letters or "," in gold or _LISTS_OPTIONS.search(entry.question)):
        return f"looks like an option's letter, but the row has no options; set {setting('options')}"
    if _LEDGER_NEGATIVE.fullmatch(gold):
        return "may be a negative number as accounts write it; put a minus sign in front"
    if _PLACEHOLDER.fullmatch(gold):
        return "looks like a missing value; fill it in or remove the row"
    if _DECIMAL_COMMA.fullmatch(gold) and not re.search(r"\\[a-z]|\$.+\$", entry.question + entry.solution):
        return "could be a decimal or a list; write decimals with a point"
    if _LIST.fullmatch(gold):
        return 'may list several answers; write them as ["Twain", "Clemens"] if any one is right'
    if _SUM.fullmatch(gold) or (is_prose(gold) and _WORKING.search(gold[-200:])):
        return "looks like a worked solution; name the column of final answers with data.columns.answer"
    return None


def _is_no_arithmetic(gold: str) -> bool:
    """1914-1918 is not -4, 5 m is not 5 km, 0110 is not 110, and 120/80 is not 90/60."""
    if pressure := _PRESSURE.fullmatch(gold):
        high, low = map(int, pressure.groups())
        return high > low and gcd(high, low) > 1
    return any(form.fullmatch(gold) for form in (_RANGE_OR_QUANTITY, _TEMPERATURE, _ZERO_LED))
