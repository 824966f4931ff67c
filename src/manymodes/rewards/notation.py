"""How quantities are written: scale words, and mathematics typed as plain text, such as 2pi or √3."""

import re

_SCALE_WORDS = {
    12: "dozen dozens",
    10**2: "hundred hundreds cientos 百",
    10**3: "thousand thousands grand tausend mille mila тыс тысяч тысячи ribu nghìn ألف हज़ार हजार 千 천",
    10**4: "万 萬 만",
    10**5: "lakh lakhs लाख",
    10**6: "million millions mln mio millionen millón millones milhão milhões млн juta triệu مليون",
    10**7: "crore crores करोड़",
    10**8: "亿 億 억",
    10**9: "billion billions bn milliard milliards milliarden mrd bilhões млрд مليار tỷ",
    10**12: "trillion trillions 兆 조",
}
SCALES = {word: factor for factor, words in _SCALE_WORDS.items() for word in words.split()}
# Chinese, Japanese and Korean put no space after a scale, but 千克 and 千米 are units.
SCALE = "(?i:" + "|".join(word + (r"(?!\w)" if word[1:] else "(?![克米瓦卡分])") for word in SCALES) + ")"

_LETTERS = "pi|theta|alpha|beta|gamma|lambda|omega|phi|sigma"
# A function has an argument, which sets it apart from the unit in "5 sec".
_FUNCTIONS = r"(?:(?:arc)?(?:sin|cos|tan)|sec|csc|cot|ln|log|exp)(?= ?[\w(\\^{])"
_RADICAND = r"\d+(?:\.\d+)?|pi\b|[a-z]\b|\((?:[^()]|\([^()]*\))*\)"
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_PLAIN = re.compile(
    r"\\(?:text\w*|mbox|mathrm|operatorname) ?\{[^{}]*\}|\\(?!sqrt ?\()[a-zA-Z]+"  # LaTeX already
    rf"|(?P<root>√|\\sqrt|(?<![a-zA-Z])sqrt) ?(?:(?P<radicand>{_RADICAND})|(?={{))"
    rf"|(?<![a-zA-Z])(?P<name>{_LETTERS}|{_FUNCTIONS})(?![a-zA-Z])"
    r"|(?:(?<=\d)(?P<times_ten>e| ?[x×] ?10\^)|\^)(?P<exponent>[-+]?\d+)"
)


def with_carets(text: str) -> str:
    """Every power in one notation: 2³ and 2**3 are 2^3."""
    text = re.sub("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: "^" + power[0].translate(_SUPERSCRIPTS), text)
    return re.sub(r"(?<=[\w)}])\*\*(?=-?[\d(])", "^", text)


def as_latex(expression: str) -> str:
    return _PLAIN.sub(_latex, with_carets(expression).replace("∞", r"\infty "))


def _latex(match: re.Match[str]) -> str:
    if match["root"]:
        return rf"\sqrt{{{as_latex(match['radicand'])}}}" if match["radicand"] else r"\sqrt"
    if match["exponent"]:
        return (r"\times 10" if match["times_ten"] else "") + f"^{{{match['exponent']}}}"
    return rf"\{match['name']} " if match["name"] else match[0]
