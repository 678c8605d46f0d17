"""Ready-made comparisons of the policies. Each is one `armful study` command."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from armful.core.errors import require_choice, require_whole
from armful.core.progress import Progress
from armful.simulation.environment import STUDY_KERNEL, Environment
from armful.simulation.results import Simulation
from armful.simulation.simulating import compare, engine_for


@dataclass(frozen=True)
class Study:
    """A question, and the simulation that answers it."""

    title: str
    environment: Callable[[int, int], Environment]
    """From the runs and the seed."""
    entries: dict[str, dict[str, Any]]
    """For each label, a policy and any options of its own."""
    options: dict[str, Any] = field(default_factory=lambda: {"goal": "earn", "batch": 3, "rounds": 200})
    runs: int = 200


def _policies(**by_label: str) -> dict[str, dict[str, Any]]:
    return {label: {"policy": policy} for label, policy in by_label.items()}


def _functions(**options: Any) -> Callable[[int, int], Environment]:
    """30 arms on [0, 1] with noise variance 1. Each function is run five times, so 50 runs are 10 functions."""
    return lambda runs, seed: Environment.drawn(30, functions=max(runs // 5, 1), seed=seed, **options)


def _coins(runs: int, seed: int) -> Environment:
    return Environment(np.append([0.9, 0.8], np.linspace(0.6, 0.1, 98)), "bernoulli")


_FULL = "beta=srinivas"
_GP_RULES = {"BGPUCB": "gp-ucb", "IBGPUCB": "gp-set-ucb", "LBGPUCB": "gp-lookahead"}
_ELIMINATION = {"goal": "identify", "top": 2, "batch": 2, "rounds": 100_000, "confidence": 0.9}
_BOTH: dict[str, dict[str, Any]] = {
    "original": {"policy": "aggressive-elimination:gap=0.2", "batch": 100_000, "repeats": 1_000},
    "perturbed": {"policy": "perturbed-elimination:gap=0.2"},
}

STUDIES = {
    "ab-split": Study(
        "The A/B split against UCB and Thompson sampling",
        lambda runs, seed: Environment([0.7, 0.6, 0.5, 0.4, 0.3], "bernoulli"),
        _policies(**{"A/B split": "explore-commit", "UCB": "ucb", "Thompson": "thompson"}),
        {"goal": "earn", "batch": 1, "rounds": 10_000},
    ),
    "gp-batch": Study(
        "Batch rules on a Gaussian process, at K = 3 and noise variance 1",
        _functions(),
        _policies(
            **{"independent UCB": "ucb:a=2", "BGPTS": "gp-thompson"},
            **{label: f"{name}:{_FULL}" for label, name in _GP_RULES.items()},
            **{f"{label}, β/5": name for label, name in _GP_RULES.items()},
        ),
    ),
    "gp-simple-regret": Study(
        "IBGPUCB against LBGPUCB for simple regret",
        _functions(),
        _policies(IBGPUCB=f"gp-set-ucb:{_FULL}", LBGPUCB=f"gp-lookahead:{_FULL}"),
        {"goal": "earn", "batch": 3, "top": 1, "rounds": 50},
        runs=1_000,
    ),
    "correlated-noise": Study(
        "Noise that a round's results share (sd 2), ignored and modelled",
        _functions(round_sd=2.0),
        {
            f"{label}, {how}": {"policy": policy, "gp": replace(STUDY_KERNEL, round_sd=round_sd)}
            for label, policy in (("LBGPUCB", "gp-lookahead"), ("BGPTS", "gp-thompson"))
            for how, round_sd in (("ignored", None), ("modelled", 2.0))
        },
        runs=100,
    ),
    "positive-thompson": Study(
        "Thompson sampling with upward perturbations only",
        _functions(),
        _policies(**{"BGPTS": "gp-thompson", "BGPTS, positive only": "gp-thompson:positive=true"}),
        runs=1_000,
    ),
    "pure-exploration": Study(
        "Giving some of the three slots to pure exploration",
        _functions(),
        _policies(**{f"{slots} of 3 slots": f"gp-ucb-pe:explore={slots}" for slots in range(3)}),
        {"goal": "earn", "batch": 3, "top": 1, "rounds": 200},
    ),
    "elimination-pulls": Study("Pulls per arm under aggressive elimination", _coins, _BOTH, _ELIMINATION, runs=50),
    "elimination-perturbed": Study(
        "Perturbed against original elimination, among 1,000 arms: pulls, rounds and errors",
        lambda runs, seed: Environment(np.append([0.8, 0.8], np.full(998, 0.6)), "bernoulli"),
        _BOTH | {"original": _BOTH["original"] | {"batch": 1_000_000}},
        _ELIMINATION,
        runs=30,
    ),
    "elimination-amplitude": Study(
        "The amplitude of the perturbation in elimination",
        _coins,
        _policies(**{f"amplitude {a}": f"perturbed-elimination:gap=0.2,amplitude={a}" for a in (0, 0.1, 0.3, 1, 3)}),
        _ELIMINATION,
    ),
}


def run_study(
    name: str, runs: int | None = None, seed: int = 0, executor: Any = None, progress: Progress | None = None
) -> Simulation:
    """Run one of `STUDIES`."""
    require_choice("study", name, STUDIES)
    study = STUDIES[name]
    runs = study.runs if runs is None else runs
    require_whole("runs", runs)
    require_whole("seed", seed, 0)
    environment = study.environment(runs, seed)
    engines = {label: engine_for(environment, seed=seed, **study.options | own) for label, own in study.entries.items()}
    return replace(compare(environment, engines, study.options["rounds"], runs, executor, progress), title=study.title)
