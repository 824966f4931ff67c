"""What a problem has lost on its way into the file: a picture, or a value that a spreadsheet changed."""

import re

from manymodes.data.entries import Entry
from manymodes.data.roles import setting
from manymodes.records import Kind
from manymodes.runtime.parsing import nested_texts

_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DAMAGE = {
    "a date that a spreadsheet made of a fraction or a range, such as 1/2": re.compile(
        rf"\d\d?(?:-|\. ){_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d 00:00:00", re.IGNORECASE
    ),
    "a long number that a spreadsheet rounded": re.compile(r"-?\d[.,]\d{4,5}E\+\d\d"),
    "a spreadsheet's error": re.compile(r"#(?:[A-Z/0]{3,}[!?]|N/A|#{2,})|Err:\d{3}"),
}
_PICTURE = re.compile(
    r"<\|?(?:image|audio|video)[ _]?\d*\|?>|<img\b[^<>]*\bsrc=|!\[[^\[\]]*\]\(|\\includegraphics|^data:image/"
    r"|\w\.(?:png|jpe?g|gif|svg|webp|bmp|tiff?|wav|mp3|mp4)(?:\?\S+)?$",
    re.IGNORECASE,
)


def check_damage(entry: Entry, kind: Kind | None) -> None:
    texts = (entry.question, entry.answer, *(entry.options.texts if entry.options else ()))
    for cause, damaged in _DAMAGE.items():
        if kind != "text" and (text := next(filter(damaged.fullmatch, texts), None)):
            raise ValueError(
                f"{text!r} looks like {cause}; format the column as Text and type the value again. "
                "If it is right as it is, set data.kind=text (--kind text)"
            )


def check_pictures(entry: Entry) -> None:
    """A column that the user has set aside may hold pictures."""
    unused = entry.roles.get("unused", ())
    if "pictures" in unused:
        return
    cells = [value for name, value in entry.row.untaken.items() if name not in unused]
    for text in (entry.passage, entry.question, *nested_texts(cells)):
        if isinstance(text, str) and _PICTURE.search(text):
            raise ValueError(
                f"{text!r:.60} refers to a picture or recording, which the model would not get. Remove the "
                f"questions that need one; if none does, set {setting('unused', *unused, 'pictures')}"
            )
