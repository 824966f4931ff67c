"""Decides what a completion finally commits to: one answer, several (a hedge) or none."""

import re
from itertools import chain, takewhile
from typing import Protocol

from manymodes.rewards import statements
from manymodes.rewards.prose import DENIAL, DOUBT, PRAISE, first_sentence, fold_characters, last_sentence
from manymodes.rewards.statements import EXPLICIT, MAX_ANSWER_CHARS, NEARBY_CHARS, Statement

MAX_REPLY_CHARS = 50_000
_THOUGHT = r"(?i:think|thinking|thought|reasoning|scratchpad|seed:think)\|?[>\]▷]"
# gpt-oss writes channels, of which only the names are left once special tokens are dropped.
_THOUGHT_START = re.compile(rf"[<\[◁]\|?(?:(?:begin_of_|START_)?{_THOUGHT}|channel\|?>(?!final))")
_THOUGHT_END = re.compile(rf"[<\[◁](?:(?:/|\|(?i:end)_(?:of_)?){_THOUGHT}|\|channel\|>final|channel\|>)")
_SECOND_THOUGHT = re.compile(
    r"(?i)(?:[.,;!?(\n—-][\W_]{0,5}(?:but |oh |hm+ |no )?(?:wait|actually|sorry|oops|correction|no(?=[,.!])"
    r"|(?:up)?on (?:\w+ )?(?:reflection|thoughts?|review)|i meant?|let me re\w+|edit|espera|等等|不对)\b"
    r"|\b(?:but|think|reali[sz]e|however)(?=,? (?:\w+ ){1,2}is (?:the )?(?:correct|right)[ a-z]{0,7}\W*$)"
    r"|(?P<retraction>\b(?<!^ no. )(?<!^ false. )(?:(?:that|this)(?:'s| is| was| answer is) (?:wrong"
    r"|incorrect|not right|not correct)|that fails|scratch that|my mistake|change my answer(?: to)?"
    r"|i (?:was wrong|made an? \w* ?(?:mistake|error)|mis[cr]\w+))))"
    r"(?=[\s,.:!—]*(?:(?:i think )?(?:it is|it's|it should be|it must be|make that) )?(?P<rest>(?s:.{,999})))"
)
_REJECTED = re.compile(
    r"(?:s |\n)not ([^\s,;]+)|(\S+)(?= +(?:cannot|can't|\((?:wrong|incorrect)"
    r"|(?:is|was|can be) (?:wrong|incorrect|not|ruled|eliminated|a distractor)))"
)
_FILLER = r"\b(?i:the|and|or|maybe|also|correct|answer|is|text)\b"
_AFTERTHOUGHT = re.compile(
    r"(?i)(?:^|(?=[.;(\n])|\b)(?:^[\W_]{0,12}(?:or|and)|[.;(\n] ?or|(?:maybe|perhaps|possibly|alternatively"
    r"|otherwise)|(?:could|might|may)(?: also| well)? be|(?:^|[.\n])\s?(?:(?:so|thus|therefore),? )?"
    r"the answer is)\b(?:[ ,]{1,2}(?:maybe|perhaps|possibly|it is|it's|the answer is))?[ ,:]*"
    r"(?=(.*?)(?:[.,;!?]\s|\n|$| (?:if|too|as|is)\b))"
)
# A question, an order or a plan repeats the prompt or breaks off the working.
_UNSETTLED = re.compile(
    r"\?\W{0,9}$|^(?:Find|Compute|Calculate|Determine|Solve|Evaluate|Simplify|Write|Express|Convert|Factor"
    r"|First|Next|Consider|Try|See)\b|(?i:\blet(?: me| us|'s)|(?:step|equation|case|table) \(?\d)|give up"
)


class Reader(Protocol):
    """Reads answers of one kind. Each method returns every answer on offer, normalised."""

    def stated(self, text: str) -> list[str]:
        """From text that was announced as the answer."""

    def alone(self, line: str) -> list[str]:
        """From a line, if it holds an answer and nothing else."""

    def concluded(self, sentence: str) -> list[str]:
        """From the last sentence of a reply that announces nothing."""


def reply_of(completion: str) -> str:
    """What follows the last finished thought, up to any thought that was left open."""
    if completion.startswith("analysis") and completion[8:9].isalnum():
        completion = completion.partition("assistantfinal")[2]
    if "<" in completion or "[" in completion or "◁" in completion:
        reply = _THOUGHT_START.split(_THOUGHT_END.split(completion)[-1], maxsplit=1)[0]
        reply = reply.replace("<|begin_of_box|>", "\\boxed{").replace("<|end_of_box|>", "}")
        completion = re.sub(r"<\|\w{3,20}\|>", "", reply)
    return fold_characters(completion[-MAX_REPLY_CHARS:]).strip()


def final_answers(reply: str, reader: Reader) -> list[str]:
    """Those of the last statement of the highest authority, looking back no further than a second thought."""
    best, answers = None, []
    for each in (found := list(statements.statements_from_last(reply))):
        if best and (best.authority == EXPLICIT or _SECOND_THOUGHT.search(reply, each.start, best.start)):
            break
        outranks = best is None or each.authority > best.authority
        # A closing answer line has the last word even if it cannot be read.
        if outranks and ((stated := reader.stated(each.text)) or (not best and each.authority == EXPLICIT)):
            best, answers = each, stated
    if best is None:
        return list(dict.fromkeys(_unannounced(reply, reader)))
    if answers and (len(found) > 1 or " or " in reply or reply[best.end + 1 :]):
        answers = _offered_with(best, found[found.index(best) + 1 :], reply, reader) + answers
    answers, after = list(dict.fromkeys(answers)), reply[best.marker_end :]
    return _revised(answers, after, reader) if len(after.split(maxsplit=1)) > 1 else answers


def _offered_with(last: Statement, earlier: list[Statement], reply: str, reader: Reader) -> list[str]:
    """Other answers in the same breath: "A or \\boxed{B}", "B. Or maybe C", or one on each line."""
    before, after = reply[: last.start][-50:], reply[last.end : last.end + NEARBY_CHARS]
    bare = re.findall(r"(?<!\S)(\S+) or [$\\(* ]*$", before) if " or " in before else []
    bare += [*_AFTERTHOUGHT.findall(after), *after.splitlines()[1:2]] if len(after) > 1 else []
    answers = [one for offer in bare if offer.strip("$ ") for one in reader.alone(offer)]
    for each in earlier:
        gap = reply[each.end : last.start]
        is_joined = re.fullmatch(rf"(?:\W|{_FILLER})*+", gap) or DOUBT.search(last_sentence(gap))
        if len(gap) > NEARBY_CHARS or not is_joined or _SECOND_THOUGHT.search(reply, each.start, last.start):
            break
        overlap = re.sub(rf"(?:[ ,;]|{_FILLER})+$", "", reply[each.marker_end : last.start])
        answers += reader.alone(overlap) if each.end > last.start else reader.stated(each.text)
        last = each
    return answers


def _revised(answers: list[str], after: str, reader: Reader) -> list[str]:
    """What is left of the answers once the model has rejected or replaced them."""
    cues = list(_SECOND_THOUGHT.finditer(after))
    rest = cues[-1]["rest"].strip() if cues else ""
    guess = _unannounced(rest, reader)
    if guess and (reader.alone(rest) or PRAISE.search(last_sentence(rest))) and "check" not in rest:
        return guess
    rejected = _REJECTED.findall(f"{first_sentence(after[:NEARBY_CHARS].strip())}\n{rest}")
    rejected += re.findall(r"answer is not ([^\s,;]+)", after)[:1]
    if any(cue["retraction"] for cue in cues) or answers in (reader.alone("".join(x)) for x in rejected):
        return []
    return answers if guess in ([], answers) or re.search("check|verif|confirm", after) else []


def _unannounced(reply: str, reader: Reader) -> list[str]:
    """A bare answer on the last line, or what the last sentence concludes, or a bare first line."""
    lines = [line.strip() for line in reply.splitlines() if line.strip(" \t`$\\]}")]
    if not lines or _UNSETTLED.search(sentence := last_sentence(lines[-1][-MAX_ANSWER_CHARS:])):
        return []
    is_firm = not any(words.search(sentence.lower()) for words in (DENIAL, DOUBT, statements.HYPOTHESIS))
    # Two bare answers on neighbouring lines are a list.
    ends = ([line[:MAX_ANSWER_CHARS] for line in end[:2]] for end in (lines[::-1], lines))
    closing, opening = (takewhile(bool, map(reader.alone, end)) for end in ends)
    return [*chain(*closing)] or (reader.concluded(sentence) if is_firm else []) or [*chain(*opening)]
