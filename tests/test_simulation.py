from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from helpers import create, grid, play

import armful
from armful import GP, Environment
from armful.simulation.environment import World
from armful.simulation.studies import run_study


def test_the_nth_pull_of_an_arm_is_the_same_whatever_else_is_pulled():
    environment, run = Environment([0.0, 1.0, 2.0]), np.arange(1)
    one, other = World(environment, 0, range(1)), World(environment, 0, range(1))
    together = one.pull(np.array([[1, 1, 1]]), run, 1, True).value
    apart = [other.pull(np.array([[2, 1]]), run, round, False).value[1] for round in (1, 2, 3)]
    assert together.tolist() == apart


def test_rewards_delays_and_losses_have_their_laws():
    runs = np.arange(20_000)
    world = World(Environment([3.0, 0.0], sd=2.0, round_sd=1.0), 0, range(len(runs)))
    values = world.pull(np.tile([0, 1], (len(runs), 1)), runs, 1, False).value.reshape(-1, 2)
    assert values.mean(axis=0) == pytest.approx([3, 0], abs=0.05)
    assert np.cov(values.T) == pytest.approx(np.array([[5, 1], [1, 5]]), abs=0.15)
    world = World(Environment([0.0], delay=2.0, loss=0.25), 0, range(len(runs)))
    batches = [np.full((len(runs), 1), 0 if round == 1 else -1) for round in range(1, 40)]
    arrived = [len(world.pull(batch, runs, round, False).run) for round, batch in enumerate(batches, 1)]
    assert sum(arrived) / len(runs) == pytest.approx(0.75, abs=0.01)
    assert np.average(range(39), weights=arrived) == pytest.approx(2, abs=0.08)


def test_drawn_means_have_the_kernel_as_covariance():
    means = Environment.drawn(5, GP("exponential", 1.5, 0.4, 2.0), functions=20_000).means
    distance = np.abs(np.subtract.outer(*[np.linspace(0, 1, 5)] * 2))
    assert np.cov(means.T) == pytest.approx(2 * np.exp(-((distance / 0.4) ** 1.5)), abs=0.08)


def test_regret_is_what_the_pulls_cost():
    means = np.array([0.7, 0.6, 0.5, 0.1])
    result = armful.simulate(Environment(means, "bernoulli", trials=5), "ucb", batch=2, rounds=100, runs=30)
    assert result.summary["regret"][0] == pytest.approx(5 * (100 * 1.3 - result.pulls["pulls"].to_numpy() @ means))
    assert result.summary["regret_se"][0] == pytest.approx(result.runs["regret"].std() / 30**0.5)
    assert result.curves["regret"].is_sorted()


def test_lower_bounds():
    def bound(environment, batch):
        return armful.simulate(environment, "ucb", batch=batch, rounds=1, runs=1).lower_bound

    assert bound(Environment([0.7, 0.6, 0.5, 0.4, 0.3], "bernoulli"), 2) == pytest.approx(8.998, abs=1e-3)
    rates = [0.15, 0.12, 0.1] + [0.05] * 9 + [0.03] * 8
    assert bound(Environment(rates, "bernoulli"), 3) == pytest.approx(42.263, abs=1e-3)
    assert bound(Environment([1.0, 0.5, 0.0], sd=2.0), 1) == pytest.approx(24)
    assert bound(Environment.drawn(5), 1) is None


def test_results_do_not_depend_on_the_workers():
    options = {"environment": Environment(np.linspace(0, 1, 600)), "policies": "thompson", "rounds": 20, "runs": 350}
    alone = armful.simulate(**options).runs
    with ThreadPoolExecutor(3) as threads:
        assert armful.simulate(**options, executor=threads).runs.equals(alone)
    assert armful.simulate(**options, executor=2).runs.equals(alone)
    assert not armful.simulate(**options, seed=1).runs.equals(alone)


def test_a_replay_is_the_live_campaign():
    table, options = grid(150), {"batch": 4, "top": 8, "rounds": 4}
    live = {id for batch in play(create(table, **options), table, 4) for id in batch}
    result = armful.replay(table, id="id", maximize="y", runs=1, **options)
    assert set(result.pulls.filter(policy="gp-lookahead", pulls=1)["arm"]) == live
    assert result.summary["recall"][0] == len(live & set(table.top_k(8, by="y")["id"])) / 8


def test_a_replay_reports_in_the_users_sign_and_counts_ties_once():
    table = pl.DataFrame({"id": range(10), "cost": [1.0] + [2.0] * 8 + [9.0]})
    summary = armful.replay(table, id="id", minimize="cost", batch=5, top=3, rounds=2, runs=3).summary
    assert summary.select("recall", "best", "regret").row(0) == (1.0, 1.0, 0.0)


def test_the_ab_split_costs_more_than_thompson_sampling():
    regret = dict(run_study("ab-split", runs=20).summary.select("policy", "regret").rows())
    assert regret["Thompson"] < regret["UCB"] < regret["A/B split"]
    assert regret["A/B split"] >= 2_000 * 0.2 - 1e-6


def test_the_regret_of_identify_counts_only_the_pulls_made():
    options = {"batch": 500, "repeats": 200, "rounds": 50, "runs": 2}
    result = armful.simulate(Environment([0.9, 0.5, 0.1], "bernoulli"), "aggressive-elimination:gap=0.4", **options)
    assert result.summary["regret"][0] == pytest.approx(result.pulls["pulls"].to_numpy() @ [0, 0.4, 0.8])
