"""Answers with known styles, for checking the test of a shift."""

import numpy as np

from manymodes.records import STYLES
from manymodes.styles.shift import Answer, shift

MIX = np.array([0.45, 0.02, 0.15, 0.01, 0.2, 0.12, 0.05])
TO_ABDUCTION = np.array([-1, 0, 1, 0, 0, 0, 0])
HABIT = 0.5
"""The chance that a step keeps the style of the one before."""


def draw_answers(mixes: np.ndarray, mean_steps: float, random: np.random.Generator) -> dict[str, Answer]:
    answers = {}
    for number, mix in enumerate(mixes):
        styles = random.choice(len(STYLES), 1 + random.poisson(mean_steps - 1), p=mix).tolist()
        for step in range(1, len(styles)):
            if random.random() < HABIT:
                styles[step] = styles[step - 1]
        answers[str(number)] = Answer([(STYLES[each],) for each in styles], len(styles), 0, True)
    return answers


def simulated_shift(seed: int, problems: int, steps: tuple[float, float], planted: float = 0) -> dict:
    """Each problem has a mix of its own. `planted` of the whole moves from deduction to abduction."""
    random = np.random.default_rng(seed)
    before = random.dirichlet(MIX * 8, problems)
    after = before + np.outer(before[:, 0], TO_ABDUCTION) * planted / MIX[0]
    return shift(draw_answers(before, steps[0], random), draw_answers(after, steps[1], random))
