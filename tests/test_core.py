import numpy as np
import pytest
from scipy import stats

from armful.core import ranking
from armful.core.arrays import EMPTY
from armful.core.divergence import kl, kl_upper
from armful.core.randomness import beta, keyed_uniform, scramble
from armful.core.tally import Results, Tally
from armful.simulation.environment import binomial_quantile


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("k", [1, 3])
def test_ties_fall_evenly(rng, k):
    counts = np.bincount(ranking.top(np.zeros((6_000, 6)), k, rng).ravel())
    assert stats.chisquare(counts).pvalue > 0.001


def test_top_is_sorted_and_pads_where_arms_run_out(rng):
    scores = np.array([[1.0, 5.0, 3.0, 2.0], [-np.inf, 2.0, -np.inf, -np.inf]])
    assert ranking.top(scores, 3, rng).tolist() == [[1, 2, 3], [1, EMPTY, EMPTY]]


def test_level_out_equals_dealing_one_pull_at_a_time(rng):
    for size in (1, 3, 17, 60):
        level, step, room = rng.random((5, 8)) * 9, rng.random((5, 8)) + 0.1, rng.integers(0, 7, (5, 8))
        expected = np.zeros((5, 8), int)
        for run in range(5):
            for _ in range(min(size, room[run].sum())):
                expected[
                    run, np.where(expected[run] < room[run], level[run] + step[run] * expected[run], np.inf).argmin()
                ] += 1
        assert (ranking.level_out(level, step, room, size, rng) == expected).all()


def test_tally_equals_the_direct_sums_when_arms_repeat(rng):
    arm, value, weight = rng.integers(0, 4, 90), rng.normal(1e6, 1, 90), rng.random(90) + 0.5
    tally = Tally.empty(1, 4)
    for part in np.array_split(np.arange(90), 7):
        tally.add(Results(0 * arm, arm, 0 * arm, value, weight).where(part))
    for each in range(4):
        own = arm == each
        mean = np.average(value[own], weights=weight[own])
        assert tally.mean[0, each] == pytest.approx(mean, abs=1e-8)
        assert tally.scatter[0, each] == pytest.approx(weight[own] @ (value[own] - mean) ** 2, rel=1e-6)


def test_kl_upper_solves_its_equation(rng):
    p, level = np.append(rng.random(500), [0, 0, 1e-4]), np.append(10 ** rng.uniform(-6, 0, 500), [1e-9, 1, 1e-3])
    q = kl_upper(p, level)
    inside = q < 1 - 1e-9
    assert np.allclose(kl(p, q)[inside], level[inside], rtol=1e-5)
    assert kl_upper(np.zeros(1), np.zeros(1)) < 1e-12


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 40), (3.5, 2), (900, 5_000)])
def test_fast_beta_has_the_beta_law(rng, a, b):
    assert stats.kstest(beta(rng, np.full(50_000, a), np.full(50_000, b)), stats.beta(a, b).cdf).pvalue > 0.001


def test_keyed_uniforms_are_uniform_and_uncorrelated():
    draws = keyed_uniform(scramble(np.arange(300))[:, None], np.arange(300))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(draws[:, 1:].ravel(), draws[:, :-1].ravel())[0, 1]) < 0.015


@pytest.mark.parametrize("trials", [2, 20, 100_000])
def test_binomial_quantile_equals_scipy(rng, trials):
    uniform, rate = rng.random(2_000), np.append(rng.random(1_997) ** 4, [0, 1, 1e-9])
    assert (binomial_quantile(uniform, trials, rate) == stats.binom.ppf(uniform, trials, rate)).all()
