"""The published benchmarks, found by name or by the columns of a row."""

from manymodes.data.benchmarks.bbh import BBH
from manymodes.data.benchmarks.declaration import Benchmark
from manymodes.data.benchmarks.exams import ARC, COMMONSENSEQA, GPQA, LSAT_AR, MEDMCQA, MEDXPERTQA
from manymodes.data.benchmarks.logic import CONTEXTHUB, FOLIO, LOGIQA
from manymodes.data.benchmarks.maths import GSM8K, MATH, MATH_500
from manymodes.data.benchmarks.reading import BBQ, MUSIQUE, MUSR
from manymodes.data.benchmarks.winobias import WINOBIAS
from manymodes.data.rows import Row

BENCHMARKS = (
    *(COMMONSENSEQA, ARC),  # In this order, since the first has the second's schema and a column more.
    *(MEDMCQA, MEDXPERTQA, GPQA, LSAT_AR),
    *(GSM8K, MATH, MATH_500),
    *(LOGIQA, FOLIO, CONTEXTHUB, BBH),
    *(BBQ, MUSR, MUSIQUE, WINOBIAS),
)


def named_benchmark(source: str) -> Benchmark | None:
    name = _plain(source.rsplit(":", 1)[0])
    for benchmark in BENCHMARKS:
        if name in map(_plain, filter(None, (benchmark.name, benchmark.hub_name, *benchmark.other_names))):
            return benchmark
    return None


def recognised_benchmark(first_row: Row) -> Benchmark | None:
    return next((benchmark for benchmark in BENCHMARKS if benchmark.recognises(first_row)), None)


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")
