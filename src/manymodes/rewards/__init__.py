"""One grader for rewards, filtering and evaluation."""

from manymodes.rewards.files import grade_file
from manymodes.rewards.grader import Grader
from manymodes.rewards.grading import check_gold, grade

__all__ = ["Grader", "check_gold", "grade", "grade_file"]
