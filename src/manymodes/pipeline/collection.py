"""The collect stage: ready-made and sampled trajectories, and the reverse check of typed ones."""

import logging
from collections.abc import Callable
from pathlib import Path

from manymodes.collect.stage import sample_trajectories, store_trajectories
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.samplers import guest_solver
from manymodes.pipeline.stages import Result
from manymodes.processes import on_main
from manymodes.records import Trajectory
from manymodes.solver import Solver
from manymodes.typed import naming
from manymodes.typed.experience import describe_experience

log = logging.getLogger(__name__)


def collect(plan: Plan, own_solver: Callable[[], Solver], folder: Path) -> Result:
    sampled = []
    if plan.teacher:
        with guest_solver(plan, plan.teacher) as teacher:
            sampled = _sample(plan, teacher, folder)
    elif plan.samples:
        sampled = _sample(plan, own_solver(), folder)
    trajectories = [*plan.ready_made, *sampled]
    result = store_trajectories(plan.collected, trajectories, folder)
    log.info(
        "collect: {coverage:.0%} of {problems} problems have a correct trajectory; "
        "of {trajectories} trajectories {accuracy:.0%} are correct, {unparsed:.0%} unparsed "
        "and {truncated:.0%} cut off".format(**result)
    )
    if plan.collection:
        result |= describe_experience(trajectories, sampled)
        for name, counts in result["strategies"].items():
            log.info(
                "  {}: kept {kept} of {samples}; removed {cut off} cut off, {unparsed} unparsed, "
                "{wrong} wrong, {other type} of another type and {unreadable} unreadable".format(
                    name, **counts
                )
            )
    return result


def _sample(plan: Plan, solver: Solver, folder: Path) -> list[Trajectory]:
    sampled = sample_trajectories(plan.recipe, plan.collected, solver, folder)
    solutions = naming.to_check(sampled)
    if plan.recipe.typed.check == "none" or not solutions:
        return sampled
    if checker := plan.checker:
        verdicts = on_main(lambda: naming.types_by_classifier(solutions, checker))
    else:
        verdicts = naming.types_by_model(solutions, solver, plan.recipe.max_new_tokens, folder)
        if (unreadable := verdicts.count(naming.UNREADABLE)) > len(verdicts) / 2:
            log.warning(
                "collect: %d of %d reverse checks were unreadable, which drops those solutions. "
                "typed.check=classifier does not depend on the model",
                unreadable,
                len(verdicts),
            )
    return naming.with_verdicts(sampled, dict(zip(solutions, verdicts, strict=True)))
