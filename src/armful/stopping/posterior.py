"""A stop from the Gaussian process's joint posterior. It rests on the model: a wrong kernel voids it."""

import numpy as np
import scipy

from armful.core.arrays import Bools, Floats, Ints, pick
from armful.core.problem import Problem
from armful.core.ranking import highest, leaders
from armful.core.situation import Situation
from armful.stopping.rule import Rule

RIVALS = 1_000


def contest(s: Situation, chosen: Bools, rivals: int = RIVALS) -> tuple[Ints, Floats]:
    """The chosen arms followed by their closest rivals; and a bound on the risk that comes from all other arms."""
    mean, sd, k = s.belief.mean, s.belief.sd, s.problem.top
    lowest, widest = np.where(chosen, mean, np.inf).min(axis=1), np.where(chosen, sd, 0).max(axis=1)
    threat = (mean - s.problem.tolerance - lowest[:, None]) / (sd + widest[:, None] + 1e-300)
    near = highest(np.where(chosen, -np.inf, threat), min(rivals, s.problem.arms - k))
    risk = np.where(chosen, 0, scipy.special.ndtr(threat))
    np.put_along_axis(risk, near, 0, axis=1)
    return np.hstack([np.nonzero(chosen)[1].reshape(-1, k), near]), k * risk.sum(axis=1)


def pair_margins(mean: Floats, variance: Floats, covariance: Floats, tolerance: float) -> Floats:
    """(μ_i − μ_j + ε)/sd(f_i − f_j) for the first k arms i and the later arms j; `covariance` is (R, k, S)."""
    k = covariance.shape[1]
    spread = variance[:, :k, None] + variance[:, None, k:] - 2 * covariance[:, :, k:]
    floor = 1e-12 * variance.max() + 1e-300
    return np.asarray((mean[:, :k, None] - mean[:, None, k:] + tolerance) / np.sqrt(np.maximum(spread, floor)))


class PosteriorRule(Rule):
    """Stop when Σ_pairs P(f_j > f_i + ε) ≤ δ/(8·√results).

    A bound of δ would do for a field drawn from the model. The divisor is a heuristic margin for fitted
    hyperparameters, and for equal arms that are looked at again and again.
    """

    name, needs, proved = "posterior", "arms with features, or correlated noise", False

    def fits(self, problem: Problem) -> bool:
        return True

    def _allowed(self, s: Situation) -> Floats:
        return np.asarray(s.problem.delta / (8 * np.sqrt(np.maximum(s.tally.results.sum(axis=1), 1))))

    def favourites(self, s: Situation) -> Bools:
        return leaders(s.belief.mean, s.problem.top, s.rng)

    def intervals(self, s: Situation) -> tuple[Floats, Floats]:
        width = np.where(self._ready(s), -scipy.special.ndtri(self._allowed(s) / s.problem.arms), np.inf)[:, None]
        radius = width * (s.belief.sd + 1e-300)
        return s.belief.mean - radius, s.belief.mean + radius

    def _ready(self, s: Situation) -> Bools:
        """A fitted model is trusted once it has had ten results, and a repeat to tell it the noise."""
        results, known = s.tally.results, s.problem.noise_sd is not None or s.problem.reward == "bernoulli"
        return np.asarray(s.gaussian.informed & (results.sum(axis=1) >= 10) & (known | (results.max(axis=1) > 1)))

    def margins(self, s: Situation, chosen: Bools) -> tuple[Floats, Floats]:
        """The pairs' margins in standard deviations, and the risk from the arms in no pair."""
        arms, rest = contest(s, chosen)
        covariance = s.gaussian.joint(arms).covariance(np.tile(np.arange(s.problem.top), (len(arms), 1)))
        return pair_margins(
            pick(s.belief.mean, arms), pick(s.belief.sd, arms) ** 2, covariance, s.problem.tolerance
        ), rest

    def certifies(self, s: Situation, chosen: Bools) -> Bools:
        margins, rest = self.margins(s, chosen)
        return np.asarray(self._ready(s) & (scipy.special.ndtr(-margins).sum(axis=(1, 2)) + rest <= self._allowed(s)))

    def growth(self, s: Situation, chosen: Bools) -> float:
        """By about what factor the first run's results must grow, if margins grow with their square root."""
        margins = self.margins(s, chosen)[0][0]
        factors = 1.3 ** np.arange(1, 60)
        weakest = np.sort(margins, axis=None)[:2_000]
        enough = scipy.special.ndtr(-weakest * np.sqrt(factors)[:, None]).sum(axis=1) <= self._allowed(s)[0] / np.sqrt(
            factors
        )
        return float(factors[enough.argmax()]) if enough.any() else np.inf
