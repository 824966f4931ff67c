"""Units of measure and counted things, so that "30 min" and "30 minutes" are one quantity."""

import re
from collections import Counter

from manymodes.rewards.notation import SCALE, with_carets
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import plain

_PREFIXES = {"": "", "n": "nano", "μ": "micro", "m": "milli", "c": "centi", "d": "deci", "k": "kilo"}
_PREFIXES |= {"M": "mega", "G": "giga", "T": "tera"}
# Each symbol has its names, then the prefixes in use with it.
_METRIC = {
    "m": ("meter metre", "nμmcdk"),
    "g": ("gram gramme", "nμmk"),
    "s": ("second sec", "nμm"),
    "L": ("liter litre", "μmcd"),
    "mol": ("mole", "nμmk"),
    "M": ("molar", "nμm"),
    "A": ("ampere amp", "nμm"),
    "V": ("volt", "μmk"),
    "W": ("watt", "mkMG"),
    "Wh": ("watt-hour", "kM"),
    "J": ("joule", "mkM"),
    "N": ("newton", "mk"),
    "Ω": ("ohm", "mkM"),
    "Hz": ("hertz", "kMG"),
    "Pa": ("pascal", "kMG"),
    "eV": ("electronvolt", "kMG"),
    "cal": ("calorie", "k"),
    "B": ("byte", "kMGT"),
    "b": ("bit", "kMGT"),
}
_OTHERS = {
    "min": "minute",
    "h": "hour hr",
    "day": "",
    "week": "wk",
    "month": "",
    "year": "yr",
    "inch": "inches",
    "ft": "foot feet",
    "yd": "yard",
    "mi": "mile",
    "lb": "pound",
    "oz": "ounce",
    "gal": "gallon",
    "rad": "radian",
    "°": "degree deg",
    "C": "celsius centigrade coulomb",
    "F": "fahrenheit farad",
    "μF": "microfarad",
    "K": "kelvin",
    "atm": "atmosphere",
    "mmHg": "",
    "dollar": "usd",
    "euro": "eur",
    "cent": "",
    "unit": "",
}
_NAMES = {name: symbol for symbol, names in _OTHERS.items() for name in names.split()} | {
    _PREFIXES[prefix] + name: prefix + symbol
    for symbol, (names, prefixes) in _METRIC.items()
    for prefix in ("", *prefixes)
    for name in names.split()
}
_NAMES |= {
    symbol.lower(): symbol for symbol in ("kg", "km", "cm", "mL", "Hz", "kHz", "kWh", *_OTHERS) if symbol[1:]
}
_SYMBOLS = {*_NAMES.values()}
_REWRITES = {
    r"\\Omega|\u2126": "Ω",
    r"\\mu ?|µ|\bu(?=[gmsL]\b)": "μ",
    r"\^?\\circ|\\degree|º": "°",
    "℃": "°C",
    "℉": "°F",
    r"(?:°|\b(?i:degrees?|deg)) ?(?=[CFK]\b|(?i:celsius|centigrade|fahrenheit|kelvin))": " ",
    r"\\cdot|[·⋅*]": " ",
    r"\bmol/[Ll]\b": "M",
    r"^ ?\(([^()]*)\)$": r" \1",
    r"\bmph\b": "mi/h",
    r"\bk(?:m?ph|mh)\b": "km/h",
    r"\bmm Hg\b": "mmHg",
    r"\bcc\b": "cm^3",
    r"\bmcg\b": "μg",
    r"(?<=\d )in(?=\.?$|\^)|(?<=sq )in\b|^ ?in(?=\.?$|\^)": "inch",
    r"\b(?:square|sq\.?) (\w+)": r"\1^2",
    r"\b(?:cubic|cu\.?) (\w+)": r"\1^3",
    r"(?<=[a-z]) squared\b": "^2",
    r"(?<=[a-z]) cubed\b": "^3",
    r"(?<=[a-z]) (?:per|an?) ": "/",
}
_FACTOR = re.compile(r" ?(?P<divides>/)? ?(?P<name>[^\W\d]+|°)(?:\^(?P<power>-?\d)|(?<=m)(?P<bare>[23])\b)?")
_PLURAL = either("[a-z]{2,}[^\\Wsu]s", "people|children|men|women|sheep|fish|teeth|mice")
_FRACTION_OR_POWER = phrases(r"halves, thirds, quarters, (?!mon)\w+ths, times, radius")
# "Apples" and "red apples" are counted. Capitals make a name, as in "12 Angry Men".
_COUNTED = re.compile(rf"(?!.*(?:{SCALE}|{_FRACTION_OR_POWER}))(?!or |and )(?:[a-z]{{3,}} )?{_PLURAL}")
_NO_THING = re.compile(
    r"\W*$|[^\w ]| \W| ?" + phrases("in, for, of, after, at, each, total, left, is, because, since")
)

Powers = frozenset[tuple[str, int]]


def is_measure(text: str) -> bool:
    powers, rest = _leading_measure(text)
    return bool(powers) and not rest.strip(" .")


def is_unit(text: str) -> bool:
    return is_measure(text) or bool(_COUNTED.fullmatch(text))


def fits_unit(following: str, unit: str) -> bool:
    """Whether the text that follows a number gives it this unit, or none."""
    (given, rest), (wanted, noun) = _leading_measure(following), _leading_measure(unit)
    if given:
        is_temperature = wanted in ({("C", 1)}, {("F", 1)})
        return given == wanted or (is_temperature and given == {("°", 1)})
    things = {word.removesuffix("s") for word in rest.lower().replace(".", " ").split()[:2]}
    return bool(_NO_THING.match(rest)) or any(each.removesuffix("s") in things for each in noun.split()[-1:])


def unit_as_text(latex: str) -> str:
    """Without LaTeX's wrappers, but with the gaps that its spacing commands leave."""
    return plain(with_carets(re.sub(r"\\[ ,;:]|~", " ", latex)))


def _leading_measure(text: str) -> tuple[Powers, str]:
    """The measure that opens the text, as the power of each symbol, and the text after it."""
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    text, powers, end = " ".join(text.split()), Counter[str](), 0
    while (factor := _FACTOR.match(text, end)) and (symbol := _symbol(factor["name"])):
        powers[symbol] += int(factor["power"] or factor["bare"] or 1) * (-1 if factor["divides"] else 1)
        end = factor.end()
    return frozenset(powers.items()), text[end:]


def _symbol(word: str) -> str | None:
    if word in _SYMBOLS:  # Case tells mM from mm.
        return word
    return "L" if word == "l" else _NAMES.get(word.lower()) or _NAMES.get(word.lower().removesuffix("s"))
