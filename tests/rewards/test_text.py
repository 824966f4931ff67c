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
