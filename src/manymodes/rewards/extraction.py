"""Decides what a completion finally commits to: one answer, several (a hedge) or none."""

import re

from manymodes.rewards.guesses import guessed_answers, opening_answers, sole_sentence_answers
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import DOUBT, first_sentence, last_sentence
from manymodes.rewards.reader import Reader
from manymodes.rewards.revision import has_second_thought, revised
from manymodes.rewards.statements import EXPLICIT, NEARBY_CHARS, PROSE, Statement, statements_from_last

_FILLER = "(?i:" + phrases("the, and, or, maybe, also, correct, answer, is, text, q?quad") + ")"
_ASSIGNMENT = r"\b[a-zA-Z](?:_\{?\w\}?)? ?="
_NOTHING_BETWEEN = re.compile(either(r"\W", _FILLER, _ASSIGNMENT) + "*+")
_TRAILING_FILLER = re.compile(rf"(?:[ ,;]|{_FILLER})+$")
_OFFER_BEFORE = re.compile(r"(?<!\S)(\S+) or [$\\(* ]*$")

_HEDGE = either(
    r"^[\W_]{0,12}(?:or|and)",
    r"[.;(\n] ?or",
    r"\b(?:maybe|perhaps|possibly|alternatively|otherwise|(?:could|might|may)(?: also| well)? be)",
    r"(?:^|[.\n])\s?the answer is",
)
_HEDGE_TAIL = r"\b(?:[ ,]{1,2}(?:maybe|perhaps|possibly|it is|it's|the answer is))?[ ,:]*"
_UP_TO_CLAUSE_END = r"(?=(.*?)(?:[.,;!?]\s|\n|$| (?:if|too|as|is)\b))"
_OFFER_AFTER = re.compile(_HEDGE + _HEDGE_TAIL + _UP_TO_CLAUSE_END, re.IGNORECASE)

# The words before an announcement that is the reply's own verdict, not a remark on some other case.
_CORRECTING = re.compile(
    r"(?i)(?:^\W*|[,:;] |\b(?:so|therefore|thus|hence),? )the (?:correct|right|actual|true)? ?$"
)


def final_answers(reply: str, reader: Reader) -> list[str]:
    """Those of the last statement of the highest authority, looking back no further than a second thought."""
    found = list(statements_from_last(reply))
    best = None
    answers: list[str] = []
    overruled: list[str] = []
    for each in found:
        if best and (best.authority == EXPLICIT or _corrects(best, each, reply)):
            break
        outranks = best is None or each.authority > best.authority
        # A closing answer line has the last word even if it cannot be read.
        if outranks and ((stated := reader.stated(each.text)) or (not best and each.authority == EXPLICIT)):
            if best and _verdict_lead(best, reply).startswith(("so", "therefore", "thus", "hence")):
                overruled = answers  # The reply argues its way to another answer without dropping the first.
            best, answers = each, stated
    if best is None:
        return list(dict.fromkeys(_unannounced(reply, reader)))
    if answers and (len(found) > 1 or best.end + 1 < len(reply) or " or " in reply[-NEARBY_CHARS:]):
        earlier = _offered_before(best, found[found.index(best) + 1 :], reply, reader)
        answers = [*dict.fromkeys(_offered_after(reply, best.end, reader) + earlier + overruled + answers)]
    elif len(answers) > 1:
        answers = [*dict.fromkeys(answers)]
    after = reply[best.marker_end :]
    return revised(answers, after, reader) if len(after.split(maxsplit=1)) > 1 else answers


def _unannounced(reply: str, reader: Reader) -> list[str]:
    if opening := opening_answers(reply, reader):
        return revised(opening + _offered_after(reply, len(first_sentence(reply)), reader), reply, reader)
    return guessed_answers(reply, reader) or sole_sentence_answers(reply, reader)


def _corrects(later: Statement, earlier: Statement, reply: str) -> bool:
    """After a second thought, or by calling itself the correct answer."""
    if earlier.authority <= later.authority:
        return False  # The later one wins as it is.
    lead = _verdict_lead(later, reply)
    if lead and (not lead.endswith("the ") or reply[later.start : later.marker_end].startswith("correct")):
        return True
    return later.authority >= PROSE and has_second_thought(reply[earlier.marker_end : later.start])


def _verdict_lead(statement: Statement, reply: str) -> str:
    lead = last_sentence(reply[max(0, statement.start - NEARBY_CHARS) : statement.start])
    match = _CORRECTING.search(lead) if statement.authority == PROSE else None
    return match[0].lower() if match else ""


def _offered_after(reply: str, end: int, reader: Reader) -> list[str]:
    """As in "B. Or maybe C", or one answer on each line."""
    after = reply[end : end + NEARBY_CHARS]
    return _bare([*_OFFER_AFTER.findall(after), *after.splitlines()[1:2]], reader) if len(after) > 1 else []


def _offered_before(last: Statement, earlier: list[Statement], reply: str, reader: Reader) -> list[str]:
    """As in "A or \\boxed{B}", or several statements in one breath."""
    before = reply[max(0, last.start - 50) : last.start]
    answers = _bare(_OFFER_BEFORE.findall(before), reader) if " or " in before else []
    for each in earlier:
        if not _in_one_breath(each, last, reply):
            break
        overlap = _TRAILING_FILLER.sub("", reply[each.marker_end : last.start])
        answers += reader.alone(overlap) if each.end > last.start else reader.stated(each.text)
        last = each
    return answers


def _in_one_breath(first: Statement, second: Statement, reply: str) -> bool:
    if len(gap := reply[first.end : second.start]) > NEARBY_CHARS:
        return False
    share_a_sentence = first.is_box and second.is_box and first_sentence(f"{gap}x") == f"{gap}x"
    is_joined = share_a_sentence or _NOTHING_BETWEEN.fullmatch(gap) or DOUBT.search(last_sentence(gap))
    return bool(is_joined) and not has_second_thought(reply[first.marker_end : second.start])


def _bare(offers: list[str], reader: Reader) -> list[str]:
    return [answer for offer in offers if offer.strip("$ ") for answer in reader.alone(offer)]
