"""Solved problems, found again by the similarity of their questions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from manymodes.data.similarity import fingerprint
from manymodes.errors import InputError
from manymodes.records import TYPES, Problem, Trajectory, reasoning_of
from manymodes.runtime.distributed import state
from manymodes.runtime.files import digest, write_bytes, write_json, write_text
from manymodes.store.jsonl import read_json, read_jsonl, to_jsonl
from manymodes.strategies import posed

Vectors = NDArray[np.float32]

FORMAT_VERSION = 1
HEADER_FILE, ENTRIES_FILE, VECTORS_FILE = "memory.json", "entries.jsonl", "vectors.safetensors"


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    """The same for one problem in any file, whatever its id there."""
    type: str
    question: str
    solution: str


@dataclass
class Memory:
    encoder: str
    entries: list[Entry]
    vectors: Vectors
    """Of unit length, a row for each entry."""
    _by_type: dict[str, tuple[list[Entry], Vectors]] = field(init=False)

    def __post_init__(self) -> None:
        rows = {own: [row for row, each in enumerate(self.entries) if each.type == own] for own in TYPES}
        self._by_type = {
            own: ([self.entries[row] for row in rows[own]], self.vectors[rows[own]]) for own in TYPES
        }

    @classmethod
    def of(cls, problems: Sequence[Problem], trajectories: Sequence[Trajectory], encoder: str) -> Self:
        """The longest kept solution of each problem in each type."""
        kept = sorted(
            (each for each in trajectories if each.correct and each.true_to_type), key=lambda t: t.length
        )
        longest = {(each.problem_id, reasoning_of(str(each.strategy))): each.text for each in kept}
        entries = [
            Entry(key_of(problem), own, posed(problem), longest[problem.id, own])
            for problem in problems
            for own in TYPES
            if (problem.id, own) in longest
        ]
        return cls(encoder, entries, embed([entry.question for entry in entries], encoder))

    @classmethod
    def load(cls, folder: Path, without: Sequence[Problem] = ()) -> Self:
        """`without` are problems to forget, such as those that are about to be tested."""
        header = read_json(folder / HEADER_FILE)
        if header.get("format") != FORMAT_VERSION:
            raise InputError(f"{folder} has memory format {header.get('format')}; upgrade manymodes")
        try:
            entries = [Entry(**row) for _, row in read_jsonl(folder / ENTRIES_FILE)]
            vectors = load_file(folder / VECTORS_FILE)["vectors"]
        except (TypeError, OSError, SafetensorError) as error:
            raise InputError(f"{folder}: the memory is damaged ({error})") from error
        if len(entries) != len(vectors):
            raise InputError(f"{folder}: the memory has {len(entries)} entries but {len(vectors)} vectors")
        forgotten = set(map(key_of, without))
        rows = [row for row, entry in enumerate(entries) if entry.key not in forgotten]
        return cls(header["encoder"], [entries[row] for row in rows], vectors[rows])

    def save(self, folder: Path) -> dict[str, Any]:
        write_text(folder / ENTRIES_FILE, to_jsonl(map(asdict, self.entries)))
        write_bytes(folder / VECTORS_FILE, save({"vectors": self.vectors}))
        write_json(folder / HEADER_FILE, {"format": FORMAT_VERSION, "encoder": self.encoder})
        return {"entries": len(self.entries), "by_type": dict(Counter(each.type for each in self.entries))}

    def nearest(
        self, vector: Vectors, key: str, own: str, count: int, threshold: float
    ) -> list[tuple[Entry, float]]:
        """Entries of one type with their cosine similarity, nearest first. Never the problem with `key`."""
        entries, vectors = self._by_type[own]
        if not entries:
            return []
        similarity = vectors @ vector
        similar = np.flatnonzero(similarity > threshold)
        found = (
            (entries[row], float(similarity[row]))
            for row in similar[np.argsort(-similarity[similar], kind="stable")]
        )
        return list(islice((pair for pair in found if pair[0].key != key), count))


def key_of(problem: Problem) -> str:
    return digest(fingerprint(problem))[:32]


def embed(questions: Sequence[str], encoder: str) -> Vectors:
    rows = {question: row for row, question in enumerate(dict.fromkeys(questions))}
    if not rows:
        return np.zeros((0, 0), np.float32)
    vectors = _sentence_encoder(encoder).encode(
        list(rows), normalize_embeddings=True, show_progress_bar=False
    )
    return vectors[[rows[question] for question in questions]].astype(np.float32)


@cache
def _sentence_encoder(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, device=str(state().device), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the encoder {name!r} as a folder or from the hub: {error}") from error
