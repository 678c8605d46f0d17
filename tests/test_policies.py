"""Each policy against known values and brute-force twins, and the conformance suite."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pytest
from helpers import told
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from armful import GP, Environment, InputError, simulate
from armful.core.divergence import kl
from armful.core.points import Points
from armful.core.problem import Problem
from armful.policies import POLICIES, IndexPolicy, lookahead, make_policy
from armful.policies.aggressive import ilog, log_star
from armful.policies.allocation import optimal_weights
from armful.policies.commit import grid_ends
from armful.policies.gp import chowdhury, srinivas
from armful.policies.set_search import search
from armful.simulation.simulating import compare, engine_for
from armful.testing import check_policy

KNOWN = GP(lengthscale=0.25, variance=1.0, mean=0.0)
EXAMPLE = {"arms": [0, 1, 2], "values": [2 / 3, 3 / 2, 6 / 5], "weights": [3, 8, 5], "n": 3, "noise_sd": 1.0}


@pytest.mark.parametrize("name", [*POLICIES, "gp-thompson:draws=each,positive=true", "gp-ucb:beta=chowdhury"])
def test_conformance(name):
    check_policy(name)


@dataclass(frozen=True)
class Greedy(IndexPolicy):
    name, goals, guarantee = "greedy", ("earn",), "none"

    def score(self, s, planned):
        return np.where(s.tally.weight > 0, s.tally.mean, np.finfo(float).max)


class Leaky(Greedy):
    def score(self, s, planned):
        return s.tally.mean[::-1] * 1.0


class Unseeded(Greedy):
    def score(self, s, planned):
        return np.random.default_rng().random(s.shape)


class Repeating(Greedy):
    def select(self, s):
        return np.zeros((s.shape[0], s.size), int)


def test_the_suite_passes_a_users_policy_and_catches_faulty_ones():
    check_policy(Greedy())
    for policy, fault in ((Leaky(), "another run"), (Unseeded(), "reopening"), (Repeating(), "more often")):
        with pytest.raises(AssertionError, match=fault):
            check_policy(policy)
    assert "greedy" not in POLICIES


def scores(policy, round, **results):
    engine, state = told(policy=policy, **results)
    return engine.policy.score(engine.situation(state, round), 0)


def test_ucb_on_the_worked_example():
    assert np.allclose(scores("ucb:a=2", 16, **EXAMPLE), [2.026, 2.333, 2.253], atol=1e-3)
    assert [scores(f"ucb:a={a}", 16, **EXAMPLE).argmax() for a in (3.7, 3.72, 6.05, 6.07)] == [1, 2, 2, 0]
    assert (scores("ucb", 16, batch=2, **EXAMPLE) == scores("ucb:a=1.5", 16, **EXAMPLE)).all()


def test_kl_ucb_known_value():
    assert scores("kl-ucb", 100, arms=[0], values=[0.5], weights=[10], n=1, reward="bernoulli") == pytest.approx(
        0.8879, abs=1e-4
    )


def test_gaussian_thompson_on_the_worked_example():
    picks = scores("thompson", 16, runs=60_000, **EXAMPLE).argmax(axis=1)
    assert np.allclose(np.bincount(picks) / len(picks), [0.056, 0.677, 0.268], atol=0.006)


def test_perturbed_reaches_up_to_ucb():
    drawn = scores("perturbed:epsilon=0.5", 16, runs=20_000, **EXAMPLE)
    assert np.allclose(drawn.max(axis=0), scores("ucb:a=2.5", 16, **EXAMPLE), atol=2e-3)
    assert np.allclose(drawn.mean(axis=0), EXAMPLE["values"], atol=0.02)


def test_explore_commit_splits_evenly_and_then_freezes():
    environment = Environment([0.9, 0.1, 0.2, 0.3, 0.25, 0.1, 0.2], sd=0.01)
    pulls = simulate(environment, "explore-commit", rounds=100, runs=1).pulls["pulls"]
    assert set(pulls[1:]) == {2, 3} or set(pulls[1:]) == {3}
    assert pulls[0] - 80 in (2, 3)


def test_batch_grids():
    assert grid_ends("minimax", 50_000, 3).tolist() == [484, 10_658, 50_000]
    assert grid_ends("geometric", 50_000, 3).tolist() == [36, 1_357, 50_000]
    assert grid_ends("arithmetic", 900, 3).tolist() == [300, 600, 900]


def test_the_default_earns_more_than_thompson_and_flattens_without_a_horizon():
    environment = Environment(np.random.default_rng(0).beta(4, 16, 150), "bernoulli", trials=10)
    regret = simulate(environment, [None, "thompson"], rounds=100, batch=4, runs=20).summary["regret"]
    assert regret[0] < 0.75 * regret[1]
    curve = simulate(environment, rounds=2_000, batch=4, runs=5, horizon_known=False).curves["regret"]
    assert curve[-1] - curve[24] < 0.4 * curve[24]


def test_iterated_logarithms():
    assert [log_star(n) for n in (100, 1e7, 1e20)] == [3, 4, 4]
    assert (ilog(0, 1000), ilog(3, 1000)) == (1000, 1)


@pytest.mark.parametrize(("stages", "total"), [(3, 1000 * 1216 + 520 * 1521 + 86 * 2184), (2, 1_718_344)])
def test_aggressive_elimination_makes_the_papers_pulls(stages, total):
    environment = Environment(np.append([0.6, 0.6], np.full(998, 0.5)), "bernoulli")
    options = {"top": 2, "confidence": 0.9, "batch": 1_000_000, "repeats": 2_200, "rounds": 9, "runs": 1}
    result = simulate(environment, f"aggressive-elimination:gap=0.1,stages={stages}", **options).summary
    assert (result["pulls"][0], result["error"][0]) == (total, 0)


def test_perturbed_elimination_is_cheap_wrong_and_not_certified():
    environment = Environment(np.append(0.9, np.full(9_999, 0.4)), "bernoulli")
    result = simulate(environment, "perturbed-elimination:gap=0.5,stages=3", confidence=0.9, rounds=999, runs=3).summary
    assert result.select("pulls", "rounds", "error", "certified").row(0) == (199, 199, 1, 0)


def test_fixed_budget_schedules():
    assert make_policy("successive-rejects").quotas(Problem(5, "identify", 1, rounds=100))[:1:-1].tolist() == [
        11,
        14,
        18,
        27,
    ]
    pulls = simulate(Environment(np.arange(8), sd=0.01), "sequential-halving", rounds=240, runs=1).pulls["pulls"]
    assert pulls.to_list() == [10] * 4 + [30] * 2 + [70] * 2


@pytest.mark.parametrize(
    ("arms", "top", "batch", "repeats", "rounds"), [(12, 3, 4, 1, 60), (20, 5, 16, 4, 25), (9, 1, 30, 30, 14)]
)
def test_batch_sar_ends_within_its_batches(arms, top, batch, repeats, rounds):
    environment = Environment(np.arange(arms) / 3)
    result = simulate(environment, "batch-sar", top=top, batch=batch, repeats=repeats, rounds=rounds, runs=30)
    assert result.summary["stopped"][0] == 1


@pytest.mark.parametrize(
    "name", [name for name, kind in POLICIES.items() if kind.goals == ("identify",) and not kind.needs_gp]
)
def test_every_identify_policy_ends_rightly_with_late_and_lost_results(name):
    environment = Environment([0.15, 0.9, 0.1, 0.3, 0.2], "bernoulli", trials=30, delay=1.5, loss=0.2)
    engine = engine_for(environment, name, goal="identify", batch=3, rounds=100)
    summary = compare(environment, {name: engine}, 1_500, 10).summary
    assert summary.select("stopped", "error").row(0) == (1, 0)


def test_lil_ucb_constant():
    d = make_policy("lil-ucb").constants(Problem(5, "identify", 1, confidence=0.9))[3]
    assert (1.1**0.5 - 1) ** 2 / (4 * d) == pytest.approx(21_153.4, abs=0.1)


def test_track_and_stop_weights():
    assert np.allclose(optimal_weights(np.array([[1.0, 0.0]]), lambda a, b: (a - b) ** 2 / 2), 0.5, atol=0.01)
    means = np.array([0.5, 0.45, 0.4, 0.2])

    def weakest(w):
        middle = (w[..., :1] * means[0] + w[..., 1:] * means[1:]) / (w[..., :1] + w[..., 1:])
        return (w[..., :1] * kl(means[0], middle) + w[..., 1:] * kl(means[1:], middle)).min(axis=-1)

    rivals = np.random.default_rng(0).dirichlet([3, 3, 0.6, 0.2], 50_000) + 1e-9
    assert weakest(optimal_weights(means[None], kl))[0] > 0.99 * weakest(rivals).max()


def test_top_two_pulls_the_arm_with_fewer_results_more():
    engine, state = told([0, 1], [0.2, 0.0], [30, 10], n=2, runs=8_000, noise_sd=1.0, goal="identify", policy="top-two")
    assert (engine.ask(state, engine.situation(state, 2)) == 0).mean() == pytest.approx(10 / 40, abs=0.02)


def test_beta_schedules():
    assert srinivas(100, 1, 0.1) == pytest.approx(14.811, abs=1e-3)
    assert chowdhury(1, 1, 0, 0.1) == pytest.approx(3.570, abs=1e-3)


def gp_state(policy, n, results=20, **problem):
    rng = np.random.default_rng(2)
    x = rng.random((n, 2))
    y = np.sin(6 * x[:results, 0]) * x[:results, 1]
    options = {"points": Points.of(x), "gp": KNOWN, "noise_sd": 0.1, "policy": policy} | problem
    return x, y, *told(np.arange(results), y, n=n, **options)


@pytest.mark.parametrize("shortlist", [8, 512])
def test_pruned_look_ahead_picks_what_a_full_refit_picks(monkeypatch, shortlist):
    monkeypatch.setattr(lookahead, "shortlist_size", lambda s: shortlist)
    x, y, engine, state = gp_state("gp-lookahead:beta=4", 5_000, 200, goal="find", batch=12)
    state.evidence.issue(np.zeros(3, int), np.arange(200, 203), 1)

    def refit(arms, values):
        return GaussianProcessRegressor(Matern(0.25, nu=2.5), alpha=0.01, optimizer=None).fit(x[arms], values)

    mean, used = refit(np.arange(200), y).predict(x), list(range(203))
    for _ in range(12):
        index = mean + 2 * refit(used, np.zeros(len(used))).predict(x, return_std=True)[1]
        index[used] = -np.inf
        used.append(index.argmax())
    assert engine.ask(state, engine.situation(state, 2))[0].tolist() == used[203:]


@pytest.mark.parametrize("seed", range(12))
def test_set_search_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    root, mean, k = rng.normal(size=(13, 4 + seed)), rng.normal(size=13), 2 + seed % 4
    covariance = root @ root.T

    def value(arms):
        return mean[list(arms)].sum() + 1.5 * covariance[np.ix_(arms, arms)].sum() ** 0.5

    best = max(combinations(range(13), k), key=value)
    found, score, exact = search(mean, covariance, 1.5, k, 10**7)
    assert (sorted(found), exact) == (list(best), True)
    assert score == pytest.approx(value(best))
    assert score <= np.sort(mean + 1.5 * covariance.diagonal() ** 0.5)[-k:].sum()


def test_set_ucb_handles_a_thousand_arms_and_announces_a_local_search():
    _, _, engine, state = gp_state("gp-set-ucb:effort=1000", 1_000, batch=10)
    s = engine.situation(state, 2)
    assert len(set(engine.ask(state, s)[0])) == 10
    assert "local search" in s.notes[0]


def test_pure_exploration_stays_in_its_region():
    _, _, engine, state = gp_state("gp-ucb-pe:beta=0.25", 400, 60, batch=5)
    belief = engine.belief(state)
    mean, sd, batch = belief.mean[0], belief.sd[0], engine.ask(state, engine.situation(state, 2))[0]
    region = mean + sd >= (mean - 0.5 * sd).max()
    assert batch[0] == (mean + 0.5 * sd).argmax()
    assert region[batch].all()
    assert not region[sd.argmax()]


@pytest.mark.parametrize("name", [name for name, kind in POLICIES.items() if kind.caps_groups])
def test_group_caps_hold(name):
    groups = np.arange(30) % 4
    _, _, engine, state = gp_state(
        name, 30, goal=POLICIES[name].goals[0], batch=4, groups=groups, group_cap=1, rounds=9
    )
    assert sorted(groups[engine.ask(state, engine.situation(state, 2))[0]]) == [0, 1, 2, 3]


def test_gcb_with_one_group_is_the_plain_batch_rule_and_groups_are_independent():
    x, _, engine, state = gp_state("gp-ucb", 30, batch=3)
    one = {"points": replace(Points.of(x), blocks=np.zeros(30, int)), "gp": replace(KNOWN, per_group=True)}
    _, _, grouped, same = gp_state("gp-ucb", 30, batch=3, groups=np.zeros(30, int), group_cap=3, **one)
    assert (engine.ask(state, engine.situation(state, 2)) == grouped.ask(same, grouped.situation(same, 2))).all()
    _, _, engine, state = gp_state("gp-ucb", 30, **one | {"points": replace(Points.of(x), blocks=np.arange(30) // 20)})
    assert np.allclose(engine.belief(state).mean[0, 20:], 0)
    assert np.allclose(engine.belief(state).sd[0, 20:], 1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("thomson", "nearest is 'thompson'"),
        ("ucb:b=1", "takes a"),
        ("ucb:a=-1", "at least 0"),
        ("gp-ucb", "needs arms with features"),
    ],
)
def test_bad_policies_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        simulate(Environment([0, 1]), spec, rounds=5)
