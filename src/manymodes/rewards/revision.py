"""Decides whether a model keeps, replaces or takes back an answer in the text that follows it."""

import re

from manymodes.rewards.guesses import guessed_answers
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import INFERENCE, PRAISE, first_sentence, last_sentence, lower_in_place
from manymodes.rewards.reader import Reader
from manymodes.rewards.statements import CONDITION, MAX_ANSWER_CHARS, NEARBY_CHARS

# The patterns are for lower-case text, in which `re` searches several times faster.
_CLAUSE_START = r"[.,;!?(\n—-][\W_]{0,5}(?:(?:but|oh|ah|hm+|no) )?"
_REDO = "(?:read|check|count|calculat|comput|consider|think|examin|evaluat|assess|vis|work|do|tr[ay])[a-z]*"
_PAUSE = _CLAUSE_START + either(
    phrases(
        "wait, hold on, hang on, actually, oops, whoops, never mind",
        "oh(?=,), hm+, correction, edit, update, i meant?",
        r"sorry, (?:my )?apologies, i apologi[sz]e, (?:up)?on (?:\w+ )?(?:reflection|thoughts?|review|look)",
        rf"(?:up)?on closer \w+, (?:after |upon )?re-?{_REDO}",
        r"(?:i )?(?:now |just )?reali[sz]e, \w+ing (?:\w+ ){0,3}again",
        rf"let(?: me| us|'s) (?:re-?{_REDO}|double.check|correct|fix|(?:\w+ ){{1,3}}again)",
        "espera, perdón, desculpe, attends, warte",
    ),
    "等等|不对|抱歉|更正",
)
_OWN_ANSWER = r"(?:my|the) (?:(?:previous|earlier|first|initial|above) answer|answer above)|my answer"
_WRONG = "(?:wrong|incorrect|not right|not correct|a mistake|an error)"
_ADMISSION = phrases(
    "scratch that, my mistake, my bad, change my answer(?: to)?, i was (?:wrong|mistaken)",
    r"i (?:\w+ )?made an? \w* ?(?:mistake|error), i mis(?:read|c|under|interp|took)\w*",
    "i (?:forgot|overlooked|missed)(?! to (?:mention|say|explain))",
    f"(?:{_OWN_ANSWER}) (?:is|was) {_WRONG}",
)
# "This" may be the answer, but as often it is another option or the statement in the question.
_VERDICT = phrases(
    f"(?:that|this)(?:'s| is| was| answer is) {_WRONG}",
    "(?:that|this) (?:isn't|can't be|cannot be) (?:right|correct), that fails",
)
_NO = _CLAUSE_START + r"no(?=[,.!]+\s*\S)"
_SECOND_THOUGHT = re.compile(
    f"(?P<admission>{_ADMISSION})|(?P<verdict>{_VERDICT})|(?P<pause>{_PAUSE})|(?P<no>{_NO})"
)
_CONTRAST = re.compile(r"(?:[.!?\n]\W{0,5}(?:however|but)|, but(?=,? (?:\w+ ){1,2}is (?:the )?correct))\b")
_LEAD_IN = re.compile(r"(?i)[\s,.:!—]*(?:(?:i think )?(?:it is|it's|it should be|it must be|make that) )?")
_NEGATIVE_ANSWER = re.compile(r"\W*(?:[a-z]\W+)?(?:no|false|invalid|incorrect)\b")
_CHECK = re.compile("check|verif|confirm")
_CONFIRMATION = re.compile(
    phrases(
        "match(?:es)?, consistent, confirm\\w*, checks out, indeed, as (?:required|expected|given|stated)"
    )
)
_PREFERENCE = re.compile(
    either(
        r"(?<!which )(?<!that )(?<!this )(?<!it )"
        r"is (?:the )?(?:correct|right|better|best)(?: one| \w+er| choice)?\W*$",
        r"\bthe (?:correct|right|actual) \w+ (?:is|should be)\b",
        r"\bi(?:'d|'ll| would| will)? (?:choose|pick|go with|need to|should have)\b",
    )
)
_EXPLAINS_AN_OPTION = re.compile(r"this is \w+,? (?:because|as|since)\b")
_REJECTED = re.compile(
    either(
        r"(?:s |\n)not ([^\s,;]+)",
        r"(?<!\S)(\S++)(?= +(?:cannot|can't|isn't|\((?:wrong|incorrect|false)))",
        r"(?<!\S)(\S++)(?= +(?:is|was|can be) "
        r"(?:wrong|incorrect|false|untrue|not|ruled|eliminated|a distractor))",
    )
)


def has_second_thought(text: str) -> bool:
    """Whether the text, which starts with an answer, goes on to question it."""
    return bool(_second_thoughts(text) or _contrast(text))


def revised(answers: list[str], after: str, reader: Reader) -> list[str]:
    """What is left of the answers, given the text from where they start."""
    if cues := _second_thoughts(after):
        rest = after[cues[-1].end() :][-MAX_ANSWER_CHARS:]
    elif (contrast := _contrast(after)) and not any(f"= {answer}" in after for answer in answers):
        rest = after[contrast.end() :][-MAX_ANSWER_CHARS:]
    else:
        return [] if _is_rejected(answers, after, "", reader) else _preferred(after, reader) or answers
    rest = _LEAD_IN.sub("", rest, count=1).strip()
    guess, ending = guessed_answers(rest, reader), last_sentence(rest)
    is_taken_back = any(cue.lastgroup in ("admission", "verdict") for cue in cues)
    is_check = bool(_CHECK.search(after.lower()))
    is_inferred = INFERENCE.search(ending) and not _CONFIRMATION.search(rest.lower())
    is_endorsed = (reader.alone(rest) or PRAISE.search(ending)) and not _CHECK.search(rest.lower())
    if guess and (is_taken_back or is_endorsed or (cues and is_inferred)):
        return guess
    # A check arrives at other numbers as a matter of course. Anywhere else they cast doubt.
    is_contradicted = guess not in ([], answers) and (is_inferred or (cues and not is_check))
    is_gone = is_taken_back or is_contradicted or _is_rejected(answers, after, rest if cues else "", reader)
    return [] if is_gone else answers


def _preferred(after: str, reader: Reader) -> list[str]:
    """What a short closing remark picks instead. A longer text may call several statements correct."""
    remark = after.strip().partition("\n")[2].strip()
    if not remark or len(remark) > NEARBY_CHARS or "\n" in remark:
        return []
    lowered, ending = remark.lower(), last_sentence(remark).lower()
    is_aside = CONDITION.search(ending) or _CHECK.search(lowered) or lowered.count("correct") > 1
    guess = guessed_answers(remark, reader) if _PREFERENCE.search(ending) and not is_aside else []
    return guess if len(guess) == 1 and "," not in guess[0] else []


def _contrast(after: str) -> re.Match[str] | None:
    """A "however" may lead to a correction, unless it goes on to some other case."""
    match = _CONTRAST.search(lowered := lower_in_place(after))
    return match if match and not CONDITION.search(lowered[match.end() :][:NEARBY_CHARS]) else None


def _second_thoughts(after: str) -> list[re.Match[str]]:
    lowered = lower_in_place(after).replace("’", "'")
    cues: list[re.Match[str]] = []
    answer_end = len(first_sentence(lowered.lstrip())) + len(lowered) - len(lowered.lstrip())
    for cue in _SECOND_THOUGHT.finditer(lowered):
        if cue.lastgroup in ("admission", "pause") or _is_about_the_answer(
            cue, cues[-1] if cues else None, answer_end
        ):
            cues.append(cue)
    return cues


def _is_about_the_answer(verdict: re.Match[str], previous: re.Match[str] | None, answer_end: int) -> bool:
    """It is if nothing else has come up since the answer, or since the model began to think again."""
    text = verdict.string
    if previous:
        between = text[previous.end() : verdict.start()].lstrip(".,! \n")
        return first_sentence(between).strip() == between.strip() and not re.search("option|other", between)
    if re.sub(r"\W|\b(?:but|however|oh|i think)\b", "", text[answer_end : verdict.start()]):
        return False
    # It then gives the reason for a "no", or for the pick in "which statement is false?".
    is_letter = re.match(r"\W*[a-z]\b", text)
    explains = is_letter and _EXPLAINS_AN_OPTION.match(text, verdict.start())
    return not explains and not _NEGATIVE_ANSWER.match(text, 0, answer_end)


def _is_rejected(answers: list[str], after: str, reconsidered: str, reader: Reader) -> bool:
    rejected = _REJECTED.findall(f"{first_sentence(after[:NEARBY_CHARS].strip())}\n{reconsidered}")
    rejected += re.findall(r"answer is not ([^\s,;]+)", after)[:1]
    return any(reader.alone("".join(each)) == answers for each in rejected)
