"""Mathematics that was typed as plain text, such as 2pi or √3, in the LaTeX that math-verify reads."""

import re

_LETTERS = "pi|theta|alpha|beta|gamma|lambda|omega|phi|sigma"
# A function has an argument, which sets it apart from the unit in "5 sec".
_FUNCTIONS = r"(?:(?:arc)?(?:sin|cos|tan)|sec|csc|cot|ln|log|exp)(?= ?[\w(\\^{])"
_RADICAND = r"\d+(?:\.\d+)?|pi\b|[a-z]\b|\((?:[^()]|\([^()]*\))*\)"
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_PLAIN = re.compile(
    r"\\(?:text\w*|mbox|mathrm|operatorname) ?\{[^{}]*\}|\\[a-zA-Z]+"  # LaTeX already
    rf"|(?:√|(?<![a-zA-Z])sqrt) ?(?:(?P<radicand>{_RADICAND})|(?P<brace>{{))"
    rf"|(?<![a-zA-Z])(?P<name>{_LETTERS}|{_FUNCTIONS})(?![a-zA-Z])"
    r"|(?P<exponent>⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)|(?<=[\w)}])(?P<power>\*\*)(?=[\d(])|(?P<infinity>∞)"
)


def as_latex(expression: str) -> str:
    return _PLAIN.sub(_latex, expression)


def _latex(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "radicand":
            return rf"\sqrt{{{as_latex(match['radicand'])}}}"
        case "brace":
            return r"\sqrt{"
        case "name":
            return rf"\{match[0]} "
        case "exponent":
            return f"^{{{match[0].translate(_SUPERSCRIPTS)}}}"
        case "power":
            return "^"
        case "infinity":
            return r"\infty "
    return match[0]
