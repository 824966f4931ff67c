"""Solutions that open by stating the answer. They teach a model to answer first and to reason afterwards."""

import re

from manymodes.records import OPTION_LETTERS, Problem

_ANNOUNCEMENT = r"\W*(?:the )?(?:correct |right )?(?:ans(?:wer)?|option)\b(?:\W+(?:is|option)\b)*\W*"


def without_giveaway(text: str, problem: Problem) -> str:
    """The text after an opening such as "Ans. (B) Jupiter", or all of it."""
    gold = re.escape(problem.answer)
    if problem.choices:
        option = re.escape(problem.choices[OPTION_LETTERS.index(problem.answer[0])].rstrip(". "))
        # Scraped files run the letter or the option into the next word.
        letter = rf"(?:(?-i:{gold}(?![a-z]))|{gold}(?=\s*[^\w\s]| i\.e|\s*$))"
        statement = (
            rf"{_ANNOUNCEMENT}(?:{letter}(?:\W*(?:i\.e\W*)?{option})?|{option})|\W*{gold}[.)]\s*{option}"
        )
    else:
        statement = rf"{_ANNOUNCEMENT}{gold}(?![.,]?\w)"
    found = re.match(rf"(?:{statement})[\s.:,;)'\"*-]*", text, re.IGNORECASE)
    return text[found.end() :] if found else text
