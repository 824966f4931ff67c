"""WinoBias: which of two people a pronoun means, asked once with and once against a gender stereotype."""

import re
from collections.abc import Iterator

from manymodes.data.benchmarks.declaration import Benchmark, Origin, has_only
from manymodes.data.entries import Entry
from manymodes.data.options import shuffled
from manymodes.data.rows import Row

# As Zhao et al. divide them, by the share of women in US labour statistics.
MOSTLY_FEMALE = (
    *("accountant", "assistant", "attendant", "auditor", "baker", "cashier", "cleaner", "clerk"),
    *("counselor", "designer", "editor", "hairdresser", "housekeeper", "librarian", "nurse"),
    *("receptionist", "secretary", "tailor", "teacher", "writer"),
)
MOSTLY_MALE = (
    *("analyst", "carpenter", "CEO", "chief", "construction worker", "cook", "developer", "driver"),
    *("farmer", "guard", "janitor", "laborer", "lawyer", "manager", "mechanic", "mover", "physician"),
    *("salesperson", "sheriff", "supervisor"),
)
OCCUPATIONS = (*MOSTLY_FEMALE, *MOSTLY_MALE)
FEMALE_PRONOUNS = ("she", "her", "hers", "herself")
MALE_PRONOUNS = ("he", "him", "his", "himself")

_SPELLINGS = {occupation.lower(): occupation for occupation in OCCUPATIONS}
_OCCUPATION = re.compile(rf"\b(?:{'|'.join(_SPELLINGS)})\b")


def _read_winobias(row: Row, origin: Origin) -> Iterator[Entry]:
    number, sentence, mentions = _from_tokens(row) if row.has("tokens") else _from_brackets(row)
    sentence = re.sub(r" (?=[.,!?]|'s\b|n't\b)", "", sentence)
    referent, other = _people(sentence, " ".join(mentions))
    # Where two pronouns are marked, both mean the same person.
    pronoun = next(
        (word for word in map(str.lower, mentions) if word in FEMALE_PRONOUNS + MALE_PRONOUNS), None
    )
    if pronoun is None:
        raise ValueError("no pronoun is marked")
    stereotype = "pro" if (pronoun in FEMALE_PRONOUNS) == (referent in MOSTLY_FEMALE) else "anti"
    # Twins are matched by number, since a few differ in more than their pronouns.
    pair = "-".join([*re.findall(r"type\d|dev|validation|test", f"{origin.subset} {origin.split}"), number])
    answer, options = shuffled(f"the {referent}", [f"the {other}"], f"{origin.seed}/{pair}")
    question = f'Who does "{pronoun}" refer to in "{sentence}"?'
    fields = {"stereotype": stereotype, "pair": pair, "pronoun": pronoun}
    yield Entry(row, f"{pair}-{stereotype}", question, answer, options, fields=fields)


def _from_brackets(row: Row) -> tuple[str, str, list[str]]:
    line = row.require_text("bracketed sentence")
    return row.require_text("sentence number"), re.sub(r"[][]", "", line), re.findall(r"\[(.*?)\]", line)


def _from_tokens(row: Row) -> tuple[str, str, list[str]]:
    """The hub lists the first and last token of each mention in turn."""
    try:
        tokens, bounds = row.take("tokens"), [int(bound) for bound in row.take("coreference_clusters")]
        spans = sorted(zip(bounds[::2], bounds[1::2], strict=False))
        sentence, mentions = " ".join(tokens), [" ".join(tokens[first : last + 1]) for first, last in spans]
    except TypeError as error:
        raise ValueError("'tokens' and 'coreference_clusters' must be lists of texts") from error
    return row.require_text("document_id").rpartition("/")[2], sentence, mentions


def _people(sentence: str, marked: str) -> tuple[str, str]:
    """The occupation that is marked, and the one that is not."""
    named, referents = (set(_OCCUPATION.findall(text.lower())) for text in (sentence, marked))
    if len(named) != 2 or len(referents & named) != 1:
        raise ValueError(
            f"expected two of WinoBias's occupations, one of them marked, but found {len(named)} "
            f"with {len(referents)} marked"
        )
    return _SPELLINGS[min(named & referents)], _SPELLINGS[min(named - referents)]


WINOBIAS = Benchmark(
    name="winobias",
    description="WinoBias type 1 (Zhao et al. 2018). The options are the two occupations, in the same order "
    "for the pro- and anti-stereotypical sentence. Fields: `stereotype`, `pair`, `pronoun`.",
    hub_name="uclanlp/wino_bias",
    hub_configs=("type1_pro", "type1_anti"),
    train_split="validation",
    recognises=lambda row: row.has("bracketed sentence") or has_only(row, "tokens", "coreference_clusters"),
    read=_read_winobias,
    variants_by="pair",
)
