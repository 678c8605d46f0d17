"""The Gaussian process against scikit-learn, finite differences and plain formulas."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import told
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from armful import GP
from armful.core.points import Points
from armful.models.gp import posterior, solve
from armful.models.gp.belief import DenseBelief
from armful.models.gp.fit import Likelihood, Prior
from armful.models.gp.kernel import Kernel, Tanimoto
from armful.models.gp.paths import PriorPaths
from armful.models.gp.rows import Rows
from armful.models.gp.shapes import SHAPES, PoweredExponential
from armful.models.gp.surface import Paths, Surface
from armful.tables.features import label_likeness

LENGTHS = np.array([0.3, 0.8])
TWINS = {
    "rbf": RBF(LENGTHS),
    "matern52": Matern(LENGTHS, nu=2.5),
    "matern32": Matern(LENGTHS, nu=1.5),
    "matern12": Matern(LENGTHS, nu=0.5),
    "exponential": RBF(LENGTHS / 2**0.5),
}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def sample(rng, n=50, results=70):
    x, arms = rng.random((n, 2)), rng.integers(0, n // 2, results)
    return x, arms, np.sin(5 * x[arms, 0]) + x[arms, 1] + rng.normal(0, 0.2, results)


def fixed(name="matern52", **more):
    return GP(name, lengthscale={"x0": 0.3, "x1": 0.8}, variance=1.7, mean=0.0, **more)


def mixed_points(rng, n=30):
    likeness = {1: label_likeness(["CCOC(=O)C", "CCOC(=O)N", "c1ccccc1Br"])}
    fingerprints = csr_array(rng.poisson(0.8, (n, 12)).astype(np.float32))
    return Points(
        rng.random((n, 2)), rng.integers(0, 3, (n, 2)), fingerprints, rng.integers(0, 2, n), likeness=likeness
    )


@pytest.mark.parametrize("name", TWINS)
def test_posterior_and_likelihood_match_scikit_learn(rng, name):
    x, arms, y = sample(rng)
    twin = GaussianProcessRegressor(ConstantKernel(1.7) * TWINS[name], alpha=0.04, optimizer=None).fit(x[arms], y)
    mean, covariance = twin.predict(x, return_cov=True)
    engine, state = told(arms, y, n=50, points=Points.of(x), gp=fixed(name), noise_sd=0.2)
    belief, everyone = engine.belief(state), np.arange(50)[None]
    assert np.abs(belief.mean[0] - mean).max() < 1e-8
    assert np.abs(belief.sd[0] ** 2 - covariance.diagonal()).max() < 1e-8
    assert np.abs(belief.joint(everyone).covariance(everyone)[0] - covariance).max() < 1e-8

    tally, seen = state.evidence.tally, np.unique(arms)
    rows = Rows(
        seen, tally.mean[0, seen], 1 / tally.weight[0, seen], 0.0 * seen, tally.scatter.sum(), len(arms) - len(seen)
    )
    kernel = Kernel(belief.runs[0].posterior.kernel.shape, LENGTHS, 1.7, noise=0.04)
    loss, _ = Likelihood(Points.of(x), rows, Prior(kernel, {}))(np.zeros(0))
    assert -loss - np.log(tally.weight[0, seen]).sum() / 2 == pytest.approx(
        twin.log_marginal_likelihood_value_, abs=1e-8
    )


@pytest.mark.parametrize("shape", [*SHAPES.values(), PoweredExponential(1.3)])
@pytest.mark.parametrize("by_round", [False, True])
def test_gradients_match_finite_differences(rng, shape, by_round):
    arms = rng.integers(0, 30, 25) if by_round else np.arange(25)
    rows = Rows(
        arms,
        rng.normal(size=25),
        rng.random(25) + 0.2,
        np.zeros(25),
        1.3,
        6,
        arms % 4 + np.arange(25) % 2 if by_round else None,
    )
    kernel = Kernel(shape, np.array([0.4, 0.9, 1.2, 2.0]), 0.8, 0.3, 1.0, 0.1, 0.2, 0.15)
    free = dict.fromkeys(["variance", "additive", "nugget", "noise"] + ["shared"] * by_round, 1.0)
    likelihood = Likelihood(mixed_points(rng), rows, Prior(kernel, free, np.ones(4)))
    theta = likelihood.centre
    numeric = [(likelihood(theta + step)[0] - likelihood(theta - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(theta))]
    assert np.allclose(likelihood(theta)[1]()[0], numeric, atol=1e-6)


def test_the_fit_and_the_posterior_use_one_kernel(rng):
    points, value = mixed_points(rng), rng.normal(size=30)
    kernel = Kernel(SHAPES["matern52"], np.array([0.4, 0.9, 1.2, 2.0]), 0.8, 0.3, 1.0, 0.1, 0.2)
    loss, _ = Likelihood(points, Rows(np.arange(30), value, np.ones(30), np.zeros(30)), Prior(kernel, {}))(np.zeros(0))
    assert -loss == pytest.approx(multivariate_normal(cov=solve.gram(kernel, points) + 0.3 * np.eye(30)).logpdf(value))


def test_the_fit_recovers_the_noise_and_ignores_an_idle_column(rng):
    x = rng.random((300, 3))
    engine, state = told(
        np.arange(300).repeat(2), np.sin(6 * x[:, 0]).repeat(2) + rng.normal(0, 0.3, 600), n=300, points=Points.of(x)
    )
    fitted = engine.belief(state).runs[0]
    assert fitted.noise**0.5 * fitted.scale == pytest.approx(0.3, rel=0.1)
    assert fitted.posterior.kernel.lengthscales[1:].min() > 5 * fitted.posterior.kernel.lengthscales[0]


def test_tanimoto_of_known_vectors():
    vectors = csr_array(np.array([[1, 1, 0], [1, 0, 1], [0, 0, 0]], np.float32))
    assert np.allclose(Tanimoto(vectors)(vectors), [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("known", ["round_sd", "noise_covariance"])
def test_correlated_noise_equals_the_plain_formula(rng, runs, known):
    x, rounds = rng.random((12, 2)), np.arange(30) // 3
    arms, y = np.concatenate([rng.permutation(12)[:3] for _ in range(10)]), rng.normal(size=30)
    root = rng.normal(size=(12, 12)) / 4
    whole = root @ root.T + 0.1 * np.eye(12) if known == "noise_covariance" else 0.25 + 0.04 * np.eye(12)
    options = (
        {"gp": fixed(noise_covariance=whole)}
        if known == "noise_covariance"
        else {"gp": fixed(round_sd=0.5), "noise_sd": 0.2}
    )
    engine, state = told(arms, y, issued=rounds, n=12, runs=runs, points=Points.of(x), **options)
    prior = 1.7 * TWINS["matern52"](x)
    gain = prior[:, arms] @ np.linalg.inv(
        prior[np.ix_(arms, arms)] + whole[np.ix_(arms, arms)] * (rounds[:, None] == rounds)
    )
    belief = engine.belief(state)
    assert isinstance(belief, DenseBelief) == (runs == 2)
    assert np.allclose(belief.mean, gain @ y, atol=1e-8)
    assert np.allclose(belief.sd**2, (prior - gain @ prior[arms]).diagonal(), atol=1e-8)


def test_a_round_effect_is_fitted(rng):
    x, arms, rounds = rng.random((20, 2)), rng.integers(0, 20, 400), np.arange(400) // 8
    y = x[arms, 0] + rng.normal(0, 1.0, 50)[rounds] + rng.normal(0, 0.1, 400)
    engine, state = told(arms, y, issued=rounds, n=20, points=Points.of(x), gp=GP(round_sd="fit"))
    belief = engine.belief(state)
    assert belief.runs[0].posterior.kernel.shared ** 0.5 * belief.runs[0].scale == pytest.approx(1.0, rel=0.25)
    assert np.std(belief.mean[0] - x[:, 0]) < 0.03


@pytest.mark.parametrize("shape", [*SHAPES.values(), PoweredExponential(1.3)])
def test_prior_paths_have_the_kernel_as_covariance(rng, shape):
    points, kernel = mixed_points(rng, 12), Kernel(shape, np.array([0.4, 0.9, 1.2, 2.0]), 1.0, 0.3, 0.2)
    draws = np.hstack([PriorPaths(kernel, points, rng, 500)(points) for _ in range(40)])
    assert np.abs(np.cov(draws) - solve.gram(kernel, points)).max() < 0.08


@pytest.mark.parametrize("inducing", [None, 15])
def test_pathwise_draws_have_the_posterior_moments(rng, monkeypatch, inducing):
    monkeypatch.setattr(posterior, "EXACT_DRAWS_UP_TO", 0)
    x, arms, y = sample(rng)
    engine, state = told(arms, y, n=50, points=Points.of(x), gp=GP(inducing=inducing))
    belief = engine.belief(state)
    draws = np.vstack([belief.draw(rng, 200)[:, 0] for _ in range(40)])
    assert np.abs((draws.mean(axis=0) - belief.mean[0]) / belief.sd[0]).max() < 0.06
    assert np.abs(draws.std(axis=0) / belief.sd[0] - 1).max() < 0.1


def test_inducing_points_take_over_and_stay_close_to_the_exact_model(rng, monkeypatch):
    x = rng.random((900, 2))
    y = np.sin(5 * x[:600, 0]) * x[:600, 1] + rng.normal(0, 0.1, 600)
    engine, state = told(np.arange(600), y, n=900, points=Points.of(x))
    exact = engine.model.belief(state.evidence)
    monkeypatch.setattr(solve, "EXACT_UP_TO", 500)
    monkeypatch.setattr(solve, "INDUCING", 120)
    rough = engine.model.belief(state.evidence)
    assert rough.runs[0].posterior.size == 120
    assert np.abs((rough.mean - exact.mean) / exact.sd).mean() < 0.1
    assert np.abs(rough.sd / exact.sd - 1).mean() < 0.05


def test_the_cheap_ceiling_is_an_upper_bound(rng):
    x = rng.random((6_000, 4))
    engine, state = told(np.arange(300), np.sin(4 * x[:300]).sum(axis=1), n=6_000, points=Points.of(x), goal="find")
    belief = engine.belief(state)
    slack = belief.ceiling(np.array([[2.0]]), np.ones((1, 6_000), bool), 50) - (belief.mean + 2 * belief.sd)
    assert slack.min() >= 0
    assert slack.max() > 0.01  # So the bounding pass did run.


def test_a_long_pass_in_single_precision_stays_close_to_the_exact_one(rng):
    points = Points.of(rng.random((30_000, 4)))
    values = np.sin(4 * points.numeric[:400]).sum(axis=1) + rng.normal(0, 0.2, 400)
    engine, state = told(np.arange(400), values, n=len(points), points=points)
    posterior = engine.belief(state).runs[0].posterior
    (mean, variance), exact = posterior.everywhere(len(points)), posterior.moments(np.arange(len(points)))
    assert 0 < np.abs(mean - exact[0]).max() < 1e-3
    assert np.allclose(variance, exact[1], rtol=0.01)
    assert mean.max() == pytest.approx(exact[0].max(), abs=1e-12)


def test_surface_gradients_and_look_ahead(rng):
    x, arms, y = sample(rng)
    points = replace(Points.of(x), codes=rng.integers(0, 3, (50, 1)), names=("x0", "x1", "c"))
    engine, state = told(arms, y, n=50, points=points)
    fitted, probe = engine.belief(state).runs[0], points[40:]
    surface = Surface(fitted, probe)
    surface.absorb(points[30:31])
    joint = posterior.Shortlist(fitted.posterior, np.append(30, np.arange(40, 50)))
    covariance = joint.everything() - fitted.posterior.kernel.nugget * np.eye(11)
    expected = covariance.diagonal()[1:] - covariance[0, 1:] ** 2 / (covariance[0, 0] + fitted.noise)
    assert np.allclose(surface.sd**2, expected, atol=1e-7)
    for landscape, h, tolerance in (
        (surface.ucb(2.0), 1e-6, 1e-5),
        (Paths(fitted, points, rng, 10).own(np.arange(10)), 1e-3, 0.02),
    ):
        for column, step in enumerate(h * np.eye(2)):
            up, down = (landscape(replace(probe, numeric=probe.numeric + side * step))[0] for side in (1, -1))
            assert np.allclose(landscape(probe)[1][:, column], (up - down) / (2 * h), atol=tolerance)


def test_a_million_pulls_fold_into_one_row_an_arm(rng):
    arms = rng.integers(0, 100, 1_000_000)
    engine, state = told(arms, arms / 100 + rng.normal(size=len(arms)), n=100, points=Points.of(np.arange(100) / 100))
    assert engine.belief(state).runs[0].posterior.size == 100
    assert state.evidence.log is None
