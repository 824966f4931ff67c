"""One grader for rewards, filtering and evaluation."""

from manymodes.rewards.files import grade_file
from manymodes.rewards.grader import Grader
from manymodes.rewards.grading import check_gold, grade
from manymodes.rewards.token_f1 import answer_f1

__all__ = ["Grader", "answer_f1", "check_gold", "grade", "grade_file"]
