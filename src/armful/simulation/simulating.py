"""Comparing policies on common random numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from armful.core.divergence import kl
from armful.core.errors import require, require_whole
from armful.core.limits import check_limit
from armful.core.parallel import run_jobs
from armful.core.problem import Problem
from armful.core.progress import Progress
from armful.engine import Engine, assemble
from armful.models.options import GP
from armful.policies import Policy, describe, make_policy
from armful.simulation.environment import Environment
from armful.simulation.playing import jobs, play
from armful.simulation.results import Simulation, summarise

Policies = str | Policy | Sequence[str | Policy | None] | None
_CHECKPOINTS = 50


def simulate(
    environment: Environment,
    policies: Policies = None,
    *,
    rounds: int,
    batch: int = 1,
    runs: int = 100,
    seed: int = 0,
    goal: str | None = None,
    executor: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Simulation:
    """Play each policy `runs` times for `rounds` rounds; None, or `"default"`, is the goal's default policy.

    The goal is `earn` if every policy serves it, and otherwise `identify`. The further options are those of
    `engine_for`. `executor` is a `concurrent.futures` executor, a number of processes, a Dask client or a scheduler's
    address; the results do not depend on it.
    """
    require(isinstance(environment, Environment), f"simulate needs an armful.Environment, not {environment!r}")
    chosen = listed_policies(policies)
    goal = goal or ("earn" if all(each is None or "earn" in make_policy(each).goals for each in chosen) else "identify")
    engines = [
        engine_for(environment, each, goal=goal, batch=batch, rounds=rounds, seed=seed, **options) for each in chosen
    ]
    return compare(environment, labelled(chosen, engines), rounds, runs, executor, progress)


def listed_policies(policies: Policies) -> list[str | Policy | None]:
    """One policy or several as a list, with None for the default."""
    given = [policies] if policies is None or isinstance(policies, str | Policy) else list(policies) or [None]
    return [None if each == "default" else each for each in given]


def labelled(policies: Sequence[str | Policy | None], engines: Sequence[Engine]) -> dict[str, Engine]:
    """Each engine under the text that asked for its policy."""
    return {
        each if isinstance(each, str) else describe(engine.policy): engine for each, engine in zip(policies, engines)
    }


def engine_for(
    environment: Environment,
    policy: str | Policy | None,
    *,
    rounds: int,
    seed: int = 0,
    horizon_known: bool = True,
    sd_known: bool = True,
    gp: GP | None = None,
    stop: str | None = None,
    **options: Any,
) -> Engine:
    """The engine that faces an environment.

    It is told the rounds and the largest `sd`, unless `horizon_known` or `sd_known` is false. Only the default policy
    and the GP policies see features. `options` are `goal`, `batch`, `top`, `repeats`, `confidence`, `tolerance`,
    `bounds`, `group_cap` and `half_life`.
    """
    known = ("goal", "batch", "top", "repeats", "confidence", "tolerance", "bounds", "group_cap", "half_life")
    for name in options:
        require(name in known, f"there is no option {name!r}; see help(armful.simulate)")
    require_whole("rounds", rounds)
    uses_features = policy is None or gp is not None or make_policy(policy).needs_gp
    points = environment.features if uses_features else None
    gp = gp or (environment.kernel if uses_features else None)
    sd_known &= environment.reward == "gaussian" and environment.replicates is None
    sd_known &= gp is None or gp.noise_covariance is None
    options.setdefault("top", options["batch"] if options["goal"] == "earn" and options.get("repeats", 1) == 1 else 1)
    problem = Problem(
        arms=environment.arms,
        rounds=rounds if horizon_known else None,
        reward=environment.reward,
        trials=environment.trials,
        noise_sd=(float(environment.sd.max()) or None) if sd_known else None,
        groups=environment.groups,
        **options,
    )
    problem.check()
    if points is not None and gp is not None and gp.per_group:
        points = replace(points, blocks=environment.groups)
    return assemble(problem, points, policy, gp, stop, seed)


def compare(
    environment: Environment,
    engines: Mapping[str, Engine],
    rounds: int,
    runs: int,
    executor: Any = None,
    progress: Progress | None = None,
) -> Simulation:
    """Play engines that have one goal."""
    require_whole("runs", runs)
    check_limit("rounds in a simulation", rounds)
    check_limit("runs in a simulation", runs)
    problem = next(iter(engines.values())).problem
    spaced = np.geomspace if problem.goal == "identify" else np.linspace
    marks = np.arange(rounds) + 1 if rounds <= _CHECKPOINTS else np.ceil(spaced(1, rounds, _CHECKPOINTS) - 1e-6)
    checkpoints = tuple(np.unique(marks).astype(int).tolist())
    work = [(label, job) for label, engine in engines.items() for job in jobs(environment, engine, runs, checkpoints)]
    played = run_jobs(play, [job for _, job in work], executor, progress)
    by_policy = {label: [each for (owner, _), each in zip(work, played) if owner == label] for label in engines}
    return summarise(by_policy, checkpoints, environment, problem, regret_constant(environment, problem))


def regret_constant(environment: Environment, problem: Problem) -> float | None:
    """C in the asymptotic lower bound C·ln T of Anantharam et al. (1987): Σ_{i>K} (μ_K − μ_i)/kl(μ_i, μ_K).

    It holds for earning on one instance of independent arms, with no repeats or caps.
    """
    plain = problem.goal == "earn" and problem.repeats == 1 and problem.group_cap is None and not environment.round_sd
    if (
        not plain
        or len(environment.means) > 1
        or environment.features is not None
        or environment.replicates is not None
    ):
        return None
    means = environment.means[0]
    last = np.sort(means)[-problem.batch]
    worse, sd = means[means < last], environment.sd[means < last]
    if environment.reward == "bernoulli":
        return float(((last - worse) / kl(worse, last)).sum()) if last < 1 else 0.0
    return float((2 * sd**2 / (last - worse)).sum())
