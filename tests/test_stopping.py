"""Stopping rules: known values, brute-force twins and measured error rates."""

import numpy as np
import pytest
from helpers import told

from armful import GP, Environment, plan, simulate
from armful.core.divergence import kl
from armful.core.problem import Problem
from armful.core.tally import Results
from armful.stopping import RULES, default_rule, pairs

PROVED = [name for name, rule in RULES.items() if rule.proved]


def reward_for(rule):
    return "gaussian" if rule in ("student", "normal") else "bernoulli"


def test_thresholds_have_their_known_values():
    assert pairs.calibration(5) == pytest.approx(15.191, abs=2e-3)
    assert pairs.gaussian_calibration(5) == pytest.approx(6.757, abs=2e-3)
    thresholds = []
    for name, reward in [
        ("kaufmann-koolen", "bernoulli"),
        ("beta-binomial", "bernoulli"),
        ("kaufmann-koolen", "gaussian"),
        ("normal", "gaussian"),
    ]:
        engine, state = told(
            [0], [0.5], [1_000], n=100, top=5, reward=reward, noise_sd=1.0 if reward == "gaussian" else None
        )
        thresholds.append(
            RULES[name].level(engine.problem) + 2 * RULES[name].arms(engine.problem, state.evidence.tally).penalty[0, 0]
        )
    assert np.allclose(thresholds, [41.7, 16.5, 22.2, 16.1], atol=0.06)


def test_racing_radius_and_kl_intervals():
    problem, n = Problem(10, "identify", 1, confidence=0.9, reward="bernoulli"), np.full(50, 100.0)
    assert RULES["racing"].ends(problem, 0 * n, n, n, 0.5)[1][0] == pytest.approx(0.4575, abs=1e-4)
    mean, rule = np.linspace(0, 1, 50), RULES["kl-lucb"]
    (lower, upper), radius = rule.ends(problem, mean, n, n, 0.5), np.sqrt(rule.level(problem, n, n) / (2 * n))
    assert ((mean - radius <= lower) & (upper <= mean + radius)).all()


def test_separation_is_the_minimum_over_x():
    high, low = pairs.Arms(*np.array([[0.31], [400], [0]])), pairs.Arms(*np.array([[0.22], [90], [0]]))
    x = np.linspace(0, 0.95, 400_001)
    assert pairs.separation(high, low, 0.05, True)[0] == pytest.approx(
        (400 * kl(0.31, x) + 90 * kl(0.22, x + 0.05)).min()
    )


@pytest.mark.parametrize("bernoulli", [False, True])
def test_screening_the_pairs_gives_what_all_pairs_give(bernoulli):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        high, low = (
            pairs.Arms(rng.uniform(*ends, (1, 40)), rng.uniform(300, 3_000, (1, 40)), rng.random((1, 40)))
            for ends in ((0.5, 0.9), (0.1, 0.45))
        )
        test = (rng.uniform(-1, 4), 0.02, bernoulli)
        expected = pairs._all_pairs(high, low, *test)[0]
        assert pairs._all_pairs(*pairs._suspects(high, low, *test), *test)[0] == expected
        outcomes.add(expected)
    assert outcomes == {True, False}


def test_a_stop_among_a_hundred_thousand_arms():
    n = 100_000
    for lead, expected in ((0.3, True), (0.01, False)):
        means = np.random.default_rng(0).uniform(0.2, 0.3, n) + (0.1 + lead) * (np.arange(n) < n // 2)
        engine, state = told(
            np.arange(n), means, np.full(n, 5_000), n=n, top=n // 2, goal="identify", reward="bernoulli"
        )
        assert engine.verdict(engine.situation(state, 2)).certified[0] == expected


@pytest.mark.parametrize("name", PROVED)
def test_intervals_rarely_ever_exclude_the_mean(name):
    rng, runs, reward = np.random.default_rng(0), 400, reward_for(name)
    engine, state = told(
        [], [], n=1, runs=runs, confidence=0.8, reward=reward, noise_sd=1.0 if name == "normal" else None
    )
    missed, zeros = np.zeros(runs, bool), np.zeros(runs, int)
    for round in range(300):
        values = rng.normal(0.3, 1, runs) if reward == "gaussian" else (rng.random(runs) < 0.3) * 1.0
        state.evidence.receive(Results(np.arange(runs), zeros, zeros, values, np.ones(runs)))
        lower, upper = RULES[name].intervals(engine.situation(state, round))
        missed |= (lower[:, 0] > 0.3) | (upper[:, 0] < 0.3)
    assert missed.mean() <= 0.2
    assert (upper - lower).max() < 0.8


@pytest.mark.parametrize("name", PROVED)
def test_error_rates_on_equal_arms_and_late_near_ties(name):
    reward, options = reward_for(name), {"goal": "identify", "stop": name, "confidence": 0.8, "batch": 2, "runs": 200}
    noise = {"sd": [0.2, 1.0, 0.5]} if reward == "gaussian" else {"trials": 20}
    assert simulate(Environment([0.5] * 3, reward, **noise), rounds=200, **options).summary["certified"][0] <= 0.2
    near = simulate(
        Environment([0.5, 0.44, 0.3], reward, delay=2.0, **noise), rounds=300, tolerance=0.05 + 0.009, **options
    ).summary
    assert near["wrongly_certified"][0] <= 0.2
    clear = simulate(Environment([0.95, 0.1, 0.05], reward, **noise), rounds=600, **options | {"runs": 10}).summary
    assert clear["certified"][0] == 1


def test_a_tolerance_ends_a_tie():
    result = simulate(
        Environment([0.5, 0.5, 0.2], "bernoulli", trials=100), goal="identify", tolerance=0.05, rounds=900, runs=20
    )
    assert result.summary["certified"][0] == 1


@pytest.mark.parametrize(
    ("facts", "name"),
    [
        ({"reward": "bernoulli"}, "beta-binomial"),
        ({"noise_sd": 1}, "normal"),
        ({"bounds": (0, 5)}, "betting"),
        ({}, "student"),
        ({"noise_sd": 1, "shared_noise": True}, "student"),
    ],
)
def test_the_default_rule_fits_the_data(facts, name):
    assert default_rule(Problem(3, "identify", 1, **facts)).name == name


def test_the_default_needs_half_of_kl_lucb():
    environment = Environment(np.linspace(0.2, 0.7, 20), "bernoulli", trials=50)
    pulls = simulate(
        environment, [None, "kl-lucb"], top=3, tolerance=0.02, batch=8, repeats=8, rounds=3_000, runs=8
    ).summary["pulls"]
    assert pulls[0] < pulls[1] / 2


def test_the_gp_default_needs_half_the_pulls_on_a_smooth_field():
    environment = Environment.drawn(80, GP("rbf", lengthscale=0.2, variance=1.0, mean=0.0), functions=12, sd=0.5)
    result = simulate(
        environment, [None, "weakest-pair"], tolerance=0.15, batch=10, repeats=10, rounds=3_000, runs=12
    ).summary
    assert result["pulls"][0] < result["pulls"][1] / 2
    assert result["error"].sum() == 0


def test_plan_agrees_with_a_full_simulation():
    forecast = plan(8, top=2, gap=0.1, rate=0.3, trials=5, batch=4)
    environment = Environment([0.4] * 2 + [0.3] * 6, "bernoulli", trials=5)
    rounds = simulate(environment, goal="identify", top=2, batch=4, rounds=5_000, runs=40).runs["rounds"]
    assert forecast.rounds == pytest.approx(rounds.median(), rel=0.2)
    assert forecast.pulls == 4 * forecast.rounds < forecast.pulls_at_most
