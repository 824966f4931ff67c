import pytest

from manymodes.rewards import grade


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        ("Answer: Paris", "paris"),
        ("Answer: **Paris**.", "Paris"),
        ("Answer: the Nile", "Nile"),
        ('The answer is "Nile". It is the longest.', "The Nile"),
        ("Answer: Nile, because it is the longest", "Nile"),
        ("Answer: Yes, it follows.", "yes"),
        ("Answer: St. Louis", "St Louis"),
        ("Answer: father in law", "father-in-law"),
        ("Answer: Trick or Treat", "trick or treat"),
        ("Answer: ] ) >", "] ) >"),
        ("Answer: } ]", "} ]"),
        ("Answer: not guilty", "not guilty"),
        ("Answer: N/A", "N/A"),
        ("Answer: Bob\nThanks!", "bob"),
        ("So a direct answer:\n\n<answer>Bob</answer>", "bob"),
        (r"\boxed{\text{Bob}}", "bob"),
        ("Bob", "bob"),
        ("No, it does not follow from the premises.", "no"),
    ],
)
def test_case_articles_and_punctuation_do_not_matter(completion, gold):
    assert grade(completion, gold, "text").correct


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        ("Answer: invalid", "valid"),
        ("Answer: not valid", "valid"),
        ("Answer: grandmother", "mother"),
        ("Answer: York", "New York"),
        ("Answer: Paris, Rome", "Paris"),
        ("Answer: C", "C++"),
        ("Answer: -5", "5"),
        ("Answer: ]", "} ]"),
    ],
)
def test_part_of_the_gold_or_more_than_it_is_wrong(completion, gold):
    assert not grade(completion, gold, "text").correct


@pytest.mark.parametrize(
    "completion",
    [
        "",
        "Answer: <answer>",
        "Answer: yes or no",
        "Answer: yes/no",
        "Answer: yes, no",
        "Answer: Yes, or maybe no",
        "Answer: yes. Or no.",
        "Answer: yes\nno",
        "Answer: yes\nAnswer: no",
        "Is it so, yes or no?",
    ],
)
def test_a_hedge_has_no_answer(completion):
    for gold in ("yes", "no"):
        assert grade(completion, gold, "text").answer is None


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("No - 9 is 3 times 3", "No", "Yes"),
        ("No (it has no such factor)", "No", "Yes"),
        ("**No**; 9 is odd or square.", "No", "Yes"),
        ("False: the claim is not true", "False", "True"),
        ("No, it is not true.", "No", "True"),
        ("No, that is wrong.", "No", "Yes"),
        ("Unknown (no data)", "Unknown", "No"),
        ("20 degrees Celsius", "20 °C", "20 °F"),
        ("3 MB", "3MB", "3 Mb"),
        ("No one", "No one", "No"),
        ("Yes (or no)", None, "Yes"),
        ("Yes and no", None, "Yes"),
        ("90/60 mmHg", "90/60", "90/6"),
        ("20°C", "20 °C", "20 °F"),
        ("3 m", "3m", "3 km"),
        ("3 km", "3 km", "3 m"),
        ("3 metres", "3 m", "3 mm"),
        ("3 million", "3 million", "3"),
        ("3 mM", "3 mM", "3 mm"),
        ("3 MW", "3MW", "3 mW"),
        ("3 mL", "3 ml", "3 L"),
        ("3 µg", "3 μg", "3 mg"),
        ("minor", "minor", "A minor"),
        ("a negative", "A negative", "negative"),
        ("dog", "A dog", "A log"),
        ("A and D", "A, D", "D"),
        ("C♯", "C♯", "C"),
        ("１９３９–１９４５", "1939-1945", "1939"),
        ("北京。", "北京", "南京"),
    ],
)
def test_a_reason_or_a_unit_is_marked_as_a_teacher_would(written, right, wrong):
    assert right is None or grade(f"Answer: {written}", right, "text").correct
    assert not grade(f"Answer: {written}", wrong, "text").correct
