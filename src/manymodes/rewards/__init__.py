"""One grader for rewards, filtering and evaluation."""

from manymodes.rewards.exact_match import check_gold, grade
from manymodes.rewards.grader import Grader, grader_version
from manymodes.rewards.words import answer_f1

__all__ = ["Grader", "answer_f1", "check_gold", "grade", "grader_version"]
