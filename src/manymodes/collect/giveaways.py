"""Solutions that open by stating the answer. They teach a model to answer first and to reason afterwards."""

import re

from manymodes.records import OPTION_LETTERS, Problem

_ANNOUNCEMENT = (
    r"\W*(?:the )?(?:correct |right )?(?:ans(?:wer)?|option)(?![a-z])"
    r"(?:\W+(?:is|option|choice)(?![a-z]))*\W*"
)
_THAT_IS = r"\W*i\W{0,2}e\b\W*"
_NEW_WORD = r"(?-i:[A-Z][a-z])"
_REST_OF_SENTENCE = rf".*?(?:[.!?](?=\s|{_NEW_WORD})|\n)"
_PUNCTUATION = r"""[\s.:,;)'"*-]*"""


def without_giveaway(text: str, problem: Problem) -> str:
    """The text after an opening such as "Ans. (B) Jupiter", or all of it."""
    if problem.choices:
        opening, echo = _choice_openings(problem.answer, problem.choices)
    else:
        opening = echo = rf"{_ANNOUNCEMENT}{re.escape(problem.answer)}(?![.,]?\w)"
    rest = _after(opening, text)
    # What is left must not open with the answer in its turn, unless it is only the closing answer.
    while rest != text and (shorter := _after(echo, rest)):
        text, rest = rest, shorter
    return rest


def _after(opening: str, text: str) -> str:
    found = re.match(rf"(?:{opening}){_PUNCTUATION}", text, re.IGNORECASE)
    return text[found.end() :] if found else text


def _choice_openings(gold: str, choices: tuple[str, ...]) -> tuple[str, str]:
    """Patterns for a giveaway, and for what may follow one. Scraped files run words into each other."""
    index = OPTION_LETTERS.index(gold[0])
    text = choices[index].rstrip(". ") or choices[index]
    option = r"[\s-]*".join(map(re.escape, re.findall(r"\w+|[^\s-]", text) or [text])) + r"(?![.,]?\d)"
    letter = rf"(?-i:{gold}(?![a-z]))|{gold}(?=\s*[^\w\s]|{_THAT_IS}|{_NEW_WORD}|\s*(?:{option}|$))"
    position = rf"(?:(?<=option)|(?<=option )){index + 1}(?!\d)"
    opening = (
        rf"{_ANNOUNCEMENT}(?:(?:{letter}|{position})(?:{_THAT_IS})?(?:\W*{option})?|{option})"
        rf"|\W*{gold}(?:{_THAT_IS}(?:{option})?|[.)]\s*{option})"
    )
    if not re.search(r"[^\W\d]{2}", text):  # A number or a symbol may well open the working.
        return opening, opening
    heading = rf"\W*{option}(?=\s*(?:[.:\n]|-\s|$)|\s*{_NEW_WORD})"
    return f"{opening}|{heading}", rf"{opening}|{heading}|\W*{option}{_REST_OF_SENTENCE}"
