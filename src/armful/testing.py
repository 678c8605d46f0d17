"""The checks that every policy passes. Run them on your own with `check_policy(MyPolicy())`."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from armful.campaign import Campaign
from armful.core.arrays import EMPTY, Ints, counts_of
from armful.core.errors import InputError
from armful.engine import Engine
from armful.models.options import GP
from armful.policies import POLICIES, Policy, make_policy
from armful.simulation.environment import Environment, World
from armful.simulation.simulating import engine_for

ARMS, BATCH, ROUNDS = 24, 3, 60
_KERNEL = GP(lengthscale=0.3, variance=1.0, mean=0.0)


def check_policy(policy: str | Policy) -> None:
    """Run every check for each of the policy's goals. A failure raises `AssertionError`."""
    chosen = make_policy(policy)
    for goal in chosen.goals:
        for check in CHECKS:
            check(chosen, goal)


def _expect(condition: object, policy: Policy, fault: str) -> None:
    if not condition:
        raise AssertionError(f"{policy.name}: {fault}")


def _environment(policy: Policy, runs: int = 1, **options: Any) -> Environment:
    x = np.linspace(0, 1, ARMS)
    means = np.sin(5 * x + np.arange(runs)[:, None])
    return Environment(means, sd=0.5, features=x if policy.needs_gp else None, kernel=_KERNEL, **options)


def _engine(policy: Policy, goal: str, environment: Environment, repeats: int = 1) -> Engine:
    return engine_for(
        environment,
        policy,
        goal=goal,
        batch=BATCH,
        top=1,
        repeats=repeats,
        rounds=ROUNDS,
        tolerance=1.0 * (goal == "identify"),
    )


def _batches(engine: Engine, environment: Environment, runs: int, rounds: int = ROUNDS, shuffle: bool = False) -> Ints:
    """The simulator's batches, as (rounds, runs, slots)."""
    world, state, batches = World(environment, 0, range(runs)), engine.start(runs), []
    for round in range(1, rounds + 1):
        batches.append(engine.ask(state, engine.situation(state, round)))
        results = world.pull(batches[-1], np.arange(runs), round, repeats=True)
        engine.tell(state, results.where(slice(None, None, -1 if shuffle else 1)))
    return np.array(batches)


@contextmanager
def _registered(policy: Policy) -> Iterator[None]:
    before = dict(POLICIES)
    POLICIES[policy.name] = type(policy)
    try:
        yield
    finally:
        POLICIES.clear()
        POLICIES.update(before)


def _live_batches(policy: Policy, goal: str, path: Path | None, rounds: int) -> list[list[int]]:
    """A campaign's batches. One in a file is looked at and opened anew at every step."""
    environment = _environment(policy)
    world, batches = World(environment, 0, range(1)), []
    arms = {"id": np.arange(ARMS)} | ({"x": np.linspace(0, 1, ARMS)} if policy.needs_gp else {})
    options: dict[str, Any] = {
        "goal": goal,
        "batch": BATCH,
        "rounds": ROUNDS,
        "noise_sd": 0.5,
        "tolerance": 1.0 * (goal == "identify"),
    }
    with _registered(policy):
        campaign = Campaign.create(
            path, arms, id="id", maximize="y", policy=policy, gp=_KERNEL if policy.needs_gp else None, **options
        )
        campaign.logs_notes = False
        for round in range(1, rounds + 1):
            asked = campaign.ask(more=True)
            batches.append([int(id) for id in asked["id"]])
            if path is not None:
                campaign = Campaign.open(path)
            results = world.pull(np.array([batches[-1]], int), np.arange(1), round, repeats=True)
            campaign.tell({"pull": asked["pull"], "y": results.value})
            if path is not None:
                campaign.status()
                campaign = Campaign.open(path)
                campaign.logs_notes = False
    return batches


def valid_batches(policy: Policy, goal: str) -> None:
    """Batches hold known arms, within the limit on repeats; for `earn` they are full, and for `find` all new."""
    environment = _environment(policy, 4)
    for repeats in (1, 2):
        try:
            engine = _engine(policy, goal, environment, repeats)
        except InputError:
            _expect(repeats > 1, policy, "it refuses a plain problem")
            continue
        _check_batches(policy, goal, _batches(engine, environment, 4), repeats)


def _check_batches(policy: Policy, goal: str, batches: Ints, repeats: int) -> None:
    _expect(batches.shape[2] == BATCH, policy, "a batch has the wrong size")
    _expect(batches.min() >= EMPTY and batches.max() < ARMS, policy, "a batch has an unknown arm")
    counts = np.array([counts_of(batch, ARMS) for batch in batches])
    _expect(counts.max() <= repeats, policy, "an arm stands in a batch more often than repeats allows")
    _expect(
        (batches[0] != EMPTY).all() and (goal != "earn" or (batches != EMPTY).all()), policy, "a slot was left empty"
    )
    _expect(
        goal != "find" or ((counts > 0).sum(axis=0) == 1).all(), policy, "find must pull each arm in exactly one round"
    )


def reload_equivalence(policy: Policy, goal: str) -> None:
    """A campaign reopened after every step proposes what an unbroken one does."""
    with tempfile.TemporaryDirectory() as folder:
        reopened = _live_batches(policy, goal, Path(folder) / "check.armful", 14)
    _expect(reopened == _live_batches(policy, goal, None, 14), policy, "reopening the campaign changed its picks")


def campaign_equals_simulator(policy: Policy, goal: str) -> None:
    """A live campaign is the simulator at one run."""
    environment = _environment(policy)
    simulated = _batches(_engine(policy, goal, environment), environment, 1, 40)[:, 0]
    same = [batch[batch != EMPTY].tolist() for batch in simulated] == _live_batches(policy, goal, None, 40)
    _expect(same, policy, "the campaign and the simulator pick differently")


def no_leak_between_runs(policy: Policy, goal: str) -> None:
    """A run's picks do not depend on another run's rewards.

    Runs share a random stream, so the other run's rewards change in a way that leaves its own use of that stream.
    """
    environment = _environment(policy, 2)
    batches = []
    for shift in (0.0, 64.0):
        moved = replace(environment, means=environment.means + np.array([[0.0], [shift]]))
        batches.append(_batches(_engine(policy, goal, moved), moved, 2, 30)[:, 0])
    _expect(np.array_equal(batches[0], batches[1]), policy, "one run's rewards changed another run's picks")


def shuffled_results(policy: Policy, goal: str) -> None:
    """The order of the results within a round changes nothing."""
    environment = _environment(policy, 2)
    engine = _engine(policy, goal, environment)
    same = np.array_equal(_batches(engine, environment, 2, 30), _batches(engine, environment, 2, 30, shuffle=True))
    _expect(same, policy, "the order of the results changed the picks")


def late_and_lost_results(policy: Policy, goal: str) -> None:
    """Batches stay valid when results come late or never, and go on coming while nothing is known."""
    for options in ({"delay": 3.0, "loss": 0.3}, {"delay": 1e9}):
        environment = _environment(policy, 3, **options)
        batches = _batches(_engine(policy, goal, environment), environment, 3)
        _check_batches(policy, goal, batches, 1)
    _expect(goal == "find" or (batches[-1] != EMPTY).any(axis=1).all(), policy, "it gave up without any result")


CHECKS: tuple[Callable[[Policy, str], None], ...] = (
    valid_batches,
    reload_equivalence,
    campaign_equals_simulator,
    no_leak_between_runs,
    shuffled_results,
    late_and_lost_results,
)
