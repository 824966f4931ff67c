"""Rows of model text for the page's browsers: compressed, and as many as there is room for."""

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

LONGEST_TEXT = 200_000
MOST_INFLATION = 8
"""Loops compress to almost nothing, and the browser has to hold them whole."""


@dataclass
class Parcel:
    """One run's rows for one browser. It is empty until it is packed."""

    rows: Iterable[dict[str, Any]]
    """Those that matter most come first."""
    size: int
    """Roughly, before compression."""
    kept: int = 0
    packed: str = ""
    """JSON Lines, deflated, in base 64."""


def pack(parcels: Sequence[Parcel], room: int) -> None:
    """Within `room` bytes. Small parcels go first, so that large ones get the room that they do not need."""
    for done, parcel in enumerate(sorted(parcels, key=lambda each: each.size)):
        parcel.kept, parcel.packed = _deflated(parcel.rows, room // (len(parcels) - done))
        room -= len(parcel.packed)


def clipped(text: str) -> str:
    """The end stays, because the final answer is there."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half:,} characters were left out of this report]\n{text[-half:]}"
    )


def _deflated(rows: Iterable[dict[str, Any]], room: int) -> tuple[int, str]:
    """The rows that fit, and their number."""
    compressor, chunks = zlib.compressobj(), []
    size = inflated = 0
    for row in rows:
        line = f"{json.dumps(row, ensure_ascii=False, separators=(',', ':'))}\n".encode(errors="replace")
        trial = compressor.copy()
        chunk = trial.compress(line) + trial.flush(zlib.Z_SYNC_FLUSH)
        size, inflated = size + len(chunk), inflated + len(line)
        if size * 4 / 3 > room or inflated > room * MOST_INFLATION:
            break
        compressor = trial
        chunks.append(chunk)
    return len(chunks), base64.b64encode(b"".join(chunks) + compressor.flush()).decode()
