"""Finds the places where a reply announces an answer, whatever its kind, and ranks them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from manymodes.rewards.languages import translated_announcements
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import DENIAL, first_sentence, last_sentence, lower_in_place

MAX_ANSWER_CHARS = 1000
MAX_STATEMENTS = 16
NEARBY_CHARS = 200
NO_AUTHORITY, ASIDE, PROSE, EXPLICIT = range(4)
HYPOTHESIS = re.compile(
    r"""\b(?:
        suppos\w+ | imagine | whether | tempt\w+ | hope | second.best | least[ ]likely[ ]answer
      | (?:if|had) \b.*\b would
      | (?:some|many|might|may|not|don't) [ ]\w*[ ]? (?:think|say|argue|guess|believe|true[ ]that)  # hearsay
      | (?:if|assum\w+|say|check|verify) (?:[ ]that|[ ]the|[ ]our)* [ ]answer  # a trial
    )\b | 假设""",
    re.VERBOSE,
)

_VERB = r"(?:is|are|(?:would|should|must|will|has to|seems to|appears to) be)\b"
_REMARK = r" (?:indeed )?(?:correct|consistent|reasonable|verified|helpful|based|rounded|given|in \w+ with)\b"
_LEAD_IN = rf"[*_ \]]{{0,4}}(?:(?P<label>[:=→]|(?<= )[-—] )|{_VERB}(?!{_REMARK})[*_ ]{{0,3}}:?)"
_JSON_KEY_END = r"""(?P<json>(?:[_ ]\w{1,10})?["'] ?:\s{0,9})"""
_QUALIFIED = r"(?:s(?=\**:| are)|[_ ](?:choice|option|letter|here)| (?:to|for) [^\n.:]{1,60}?)?"
_HEADING_END = r"(?P<heading>(?<=[#l] answer)|(?<=\*answer))\*{0,2}(?=\r?\n)"
# Looking for each pattern's opening word is much faster than trying them as alternatives.
_MARKERS = {
    "answer": re.compile(f"answer(?:(?P<tag>>)|{_JSON_KEY_END}|{_QUALIFIED}{_LEAD_IN}|{_HEADING_END})"),
    "\\": re.compile(r"\\(?P<box>boxed|fbox) ?"),
    "correct ": re.compile(rf"correct (?:option|choice|letter)s?{_LEAD_IN}"),
    "#": re.compile(r"####(?P<heading>)(?= ?[-$\d.,]{1,40}$)"),  # GSM8K's last line
}
# What precedes a marker that announces nothing: "this answer is", "</answer>", "incorrect option".
_DISOWNING = re.compile(r"(?:\b(?:this|that|wrong|incorrect|your|in(?: the| final)*) |/(?:final_)?|\bin)$")
_OWNING = re.compile(r"(?:\W|\d|[^ -~]|the|my|correct|best|revised|so|therefore)*+|.*(?:final |answer:.*)")
# What is said under a condition, or of some other case, is an aside.
CONDITION = re.compile(
    either(
        phrases(r"if, unless, assum\w+, note, common, another, other, alternative, initial"),
        r"^\W*(?:however,? |but )?(?:for(?! th| our| all| \S+ reasons)|when|in (?:the )?case)\b",
        "如果",
    )
)
_WORKING = re.compile(r"(?:[a-zA-Z']+,? ){3}|.*:$")
_FIRST_STEP = re.compile(r"\W*(?:step 1\b|1[.)] \W*\w+ \w)", re.I)
_PLACEHOLDER = re.compile(r"(?is)^\W*<(letter|number|answer)s?>(?!.*</\1>).*")
_TAGGED = re.compile(r"(.*?)</(?:final_)?answer>", re.I | re.S)
_JSON_VALUE = re.compile(r""""((?:[^"\\]|\\.)*+)"|'?(.*?)'?(?=,? ?}?\s*$|, ?["']\w+["'] ?:)""", re.M)
_OPTION_LIST = r"[ *:]{0,9}\n\s{0,9}((?:[-•* ]*\(?[A-Z][.)] .*\n?|[-•*] [A-Z](?:\n|$)){2,})"
_OPENING_MARKUP = r"(?:\n[-•] |\s|\*\*|:|\\\[|\$\$){0,40}+"
_NEXT_JSON_KEY = r"""["']?, ?["']\w+["'] ?:|",\s*$"""
_LINE = re.compile(rf"""{_OPTION_LIST}|{_OPENING_MARKUP}((?:[^\n"',]++|(?!{_NEXT_JSON_KEY}).)*+)""")


class Statement(NamedTuple):
    text: str  # The inside of a box, tag or JSON string, or else the rest of the line.
    start: int
    marker_end: int
    end: int  # Where the closing delimiter, or else the first sentence, ends.
    authority: int
    is_box: bool


def statements_from_last(text: str) -> Iterator[Statement]:
    lowered = lower_in_place(text)
    markers: list[re.Match[str]] = []
    for word, pattern in _MARKERS.items():
        if (first := lowered.find(word)) >= 0:
            markers += pattern.finditer(lowered, first)
    markers.sort(key=re.Match.start)
    markers += translated_announcements(lowered, markers[-1].end() if markers else 0)
    for marker in markers[: -MAX_STATEMENTS - 1 : -1]:
        start, end = marker.span()
        body, length = _body(marker.lastgroup, text[end : end + MAX_ANSWER_CHARS]) or ("", 0)
        if (body := body.strip()) and (authority := _authority(marker, body)):
            body = _PLACEHOLDER.sub("", body) if "<" in body else body
            yield Statement(body, start, end, end + length, authority, marker.lastgroup == "box")


def _authority(marker: re.Match[str], body: str) -> int:
    form = marker.lastgroup
    lead = last_sentence(marker.string[max(0, marker.start() - NEARBY_CHARS) : marker.start()])
    if form == "box":
        return ASIDE if HYPOTHESIS.search(lead) else EXPLICIT
    if _FIRST_STEP.match(body):
        return NO_AUTHORITY
    if lead == "the " and not form and "<" not in body:  # The commonest case needs no more searches.
        return PROSE
    if _DISOWNING.search(lead, len(lead) - 20):
        return NO_AUTHORITY
    if form in ("tag", "json") or _PLACEHOLDER.match(body):
        return EXPLICIT
    if lead and HYPOTHESIS.search(lead + marker[0]):
        return NO_AUTHORITY
    if (form or lead.endswith("final ")) and _OWNING.fullmatch(lead):
        # "Answer:" may also head the working, as in "Answer: First we add 3".
        return PROSE if _WORKING.match(body) and not DENIAL.search(body) else EXPLICIT
    return ASIDE if CONDITION.search(lead) else PROSE


def _body(form: str | None, following: str) -> tuple[str, int] | None:
    if form == "box":
        return box_contents(following)
    if not (match := {"tag": _TAGGED, "json": _JSON_VALUE}.get(form or "", _LINE).match(following)):
        return None
    body = match[group := match.lastindex or 0]
    if form == "json":
        return body.replace("\\\\", "\\"), match.end()
    return body, match.end() if group == 1 else match.start(group) + len(first_sentence(body))


def box_contents(following: str) -> tuple[str, int] | None:
    """What a box holds and how far it reaches, given the text after its command."""
    if not following.startswith("{"):
        return _body(None, following.partition("$")[0])
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", following):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return following[1 : brace.start()], brace.end()
    return None
