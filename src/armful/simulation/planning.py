"""Before anything is spent: what identifying the top k is likely to take."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from armful.core.errors import require, require_between, require_whole
from armful.core.limits import check_limit
from armful.core.tally import Tally
from armful.simulation.environment import Environment
from armful.simulation.simulating import compare, engine_for
from armful.stopping.forecast import needed_weight

_ROUNDS = 60  # A longer campaign is simulated with larger batches and pulls, in about this many rounds.


@dataclass(frozen=True)
class Plan:
    """The median over simulated campaigns, and what nine in ten stay under."""

    pulls: int
    rounds: int
    pulls_at_most: int
    rounds_at_most: int
    stopping_rule: str
    runs: int


def plan(
    arms: int,
    *,
    gap: float,
    top: int = 1,
    batch: int = 1,
    repeats: int = 1,
    rate: float | None = None,
    trials: int = 1,
    sd: float | None = None,
    confidence: float = 0.95,
    tolerance: float = 0.0,
    seed: int = 0,
) -> Plan:
    """Simulate the default policy on the hardest case with this gap: `top` arms lead all the others by just `gap`.

    Give the others' success `rate`, with the `trials` of a pull; or the known `sd` of a Gaussian result.
    """
    require((rate is None) != (sd is None), "give either rate, for successes and failures, or sd, for measurements")
    require_whole("arms", arms, 2)
    check_limit("arms", arms)
    require_whole("top", top)
    require_between("gap", gap, 0)
    if rate is not None:
        require_between("rate", rate, 0, 1, closed=True)
        require(rate + gap <= 1, f"a rate of {rate:g} and a gap of {gap:g} add up to more than 1")
    else:
        require_between("sd", sd, 0)
    chosen = np.arange(arms) < top
    environment = Environment(
        (rate or 0.0) + gap * chosen, "gaussian" if rate is None else "bernoulli", sd or 1.0, trials
    )
    options: dict[str, Any] = {
        "goal": "identify",
        "top": top,
        "confidence": confidence,
        "tolerance": tolerance,
        "seed": seed,
    }
    problem = engine_for(environment, None, rounds=1, batch=batch, repeats=repeats, **options).problem

    weight = np.full((1, arms), 1e9)
    for _ in range(2):
        tally = Tally(weight, weight, weight * environment.means, environment.means, 0 * weight, 0 * weight)
        weight = np.maximum(needed_weight(problem, tally, chosen[None]), trials)
    require(
        weight.sum() < 1e14 and weight.max() < 1e10,
        f"a gap of {gap:g} is too small to plan for: it needs over 10¹⁰ trials an arm",
    )
    speed_up = max(weight.sum() / trials / batch, weight.max() / trials / repeats) / _ROUNDS
    wider = max(1, min(int(speed_up), arms // batch))
    heavier = max(1, int(speed_up / wider))
    environment = replace(environment, trials=trials * heavier)
    engine = engine_for(environment, None, rounds=1, batch=batch * wider, repeats=repeats * wider, **options)
    count = int(np.clip(100_000 // max(arms, batch * wider), 3, 200))
    runs = compare(environment, {"plan": engine}, 100 * _ROUNDS, count).runs
    rounds = [ceil(np.quantile(runs["rounds"].to_numpy(), q) * wider * heavier) for q in (0.5, 0.9)]
    assert engine.rule is not None
    return Plan(rounds[0] * batch, rounds[0], rounds[1] * batch, rounds[1], engine.rule.name, count)
