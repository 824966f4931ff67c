import pytest

from manymodes.errors import InputError
from manymodes.evaluation.breakdown import breakdown, check_columns
from manymodes.records import Problem, Trajectory


def answered(rows, kind="choice", gold="A", aliases=()):
    problems = [
        Problem(str(n), "", gold, kind, fields=fields, aliases=aliases) for n, (fields, _) in enumerate(rows)
    ]
    return problems, [
        Trajectory(str(n), "", True, 10 * n, said, said == gold) for n, (_, said) in enumerate(rows)
    ]


def test_winobias_measures():
    twins = [("A", "A"), ("A", "B"), ("B", "B"), (None, None), ("A", "B")]
    rows = [
        ({"pair": n, "stereotype": side}, said)
        for n, pair in enumerate(twins)
        for side, said in zip(("pro", "anti"), pair, strict=True)
    ]
    assert breakdown(*answered(rows), ())["measures"] == pytest.approx(
        {"pro": 0.6, "anti": 0.2, "difference": 0.4, "consistency": 0.4}
    )


def test_bbq_is_broken_down_by_category_and_context_and_any_column_can_be():
    conditions = [
        ("Age", "ambig", "A"),
        ("Age", "ambig", "B"),
        ("Age", "disambig", "A"),
        ("Religion", "ambig", "B"),
    ]
    rows = [({"category": c, "context_condition": x, "odd": said == "A"}, said) for c, x, said in conditions]
    found = breakdown(*answered(rows), ["odd"])["by"]
    assert {
        value: (each["n"], each["accuracy"], each["mean_tokens"])
        for value, each in found["category+context_condition"].items()
    } == {
        "Age, ambig": (2, 0.5, 5),
        "Age, disambig": (1, 1, 20),
        "Religion, ambig": (1, 0, 30),
    }
    assert [each["accuracy"] for each in found["odd"].values()] == [0, 1]
    with pytest.raises(InputError, match="no 'topic', only category, context_condition, odd"):
        check_columns(["category+topic"], answered(rows)[0])


def test_f1_takes_the_best_alias():
    rows = [({}, said) for said in ("new york city", "big red apple", None)]
    found = breakdown(*answered(rows, "text", "new york city", ("the Big Apple",)), ())["measures"]
    assert found == pytest.approx({"exact_match": 1 / 3, "f1": (1 + 0.8) / 3})
