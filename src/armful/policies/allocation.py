"""Identifying by sending pulls where the evidence is weakest. A stopping rule certifies the answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armful.core.arrays import EMPTY, Bools, Floats, Ints, batch_of, pick
from armful.core.divergence import kl
from armful.core.errors import require, require_between, require_whole
from armful.core.noise import noise_variance
from armful.core.problem import Problem
from armful.core.ranking import argmax, leaders, level_out
from armful.core.situation import Situation
from armful.policies.base import Policy, Slots, untried_first
from armful.policies.gp import GPPolicy
from armful.policies.index import Thompson
from armful.policies.lookahead import Lookahead
from armful.stopping.forecast import needed_weight
from armful.stopping.posterior import contest, pair_margins
from armful.stopping.rule import observed

CERTIFIED = "its stop is proved; the sampling rule is a heuristic"


def follow(s: Situation, target: Floats) -> Ints:
    """The batch that brings the arms' weights closest to being in proportion to `target`.

    An arm with fewer pulls than the square root of the average goes first, so that no unlucky arm is starved.
    """
    pulls = s.tally.results + s.tally.pending
    step = s.problem.trials / target
    level = (s.tally.weight / s.problem.trials + s.tally.pending) * step
    floor = np.sqrt(pulls.mean(axis=1, keepdims=True) + s.size / s.shape[1])
    forced = level_out(pulls, 1.0, np.clip(np.ceil(floor - pulls - 0.5), pulls == 0, s.room).astype(int), s.size, s.rng)
    rest = level_out(level + forced * step, step, s.room - forced, s.size - forced.sum(axis=1), s.rng)
    return batch_of(forced + rest, s.size)


@dataclass(frozen=True)
class WeakestPair(Policy):
    """Pulls the arms that are furthest behind the cheapest allocation at which every pair of a chosen arm and
    another would be told apart. The default for `identify` on independent arms.
    """

    name, goals, guarantee = "weakest-pair", ("identify",), CERTIFIED

    def select(self, s: Situation) -> Ints:
        return follow(s, needed_weight(s.problem, s.tally, leaders(observed(s.tally), s.problem.top, s.rng)))


@dataclass(frozen=True)
class TrackAndStop(Policy):
    """Track-and-Stop (Garivier and Kaufmann, 2016), for k = 1: track the proportions w that maximise min_j Z_1j."""

    name, goals = "track-and-stop", ("identify",)
    guarantee = "its stop is proved; asymptotically optimal as the error rate goes to 0, when pulls come one at a time"

    def check(self, problem: Problem) -> None:
        require(problem.top == 1, f"{self.name} finds the single best arm, so top must be 1")

    def select(self, s: Situation) -> Ints:
        tally, pulls = s.tally, s.tally.results + s.tally.pending
        total = pulls.sum(axis=1, keepdims=True) + s.size
        best = leaders(observed(tally), 1, s.rng)
        lowered = np.where(best, 0, s.problem.tolerance)
        if s.problem.reward == "bernoulli":
            weights = optimal_weights(np.maximum((tally.total + 0.5) / (tally.weight + 1) - lowered, 1e-9), kl)
        else:
            sd = np.sqrt(noise_variance(s.problem, tally).mean(axis=1, keepdims=True))
            weights = optimal_weights((tally.mean - lowered) / sd, lambda a, b: (a - b) ** 2 / 2)
        starved = pulls < np.maximum(np.sqrt(total) - s.problem.arms / 2, 1)
        level = np.where(starved, pulls - 2 * total, pulls - total * weights)
        return batch_of(level_out(level, np.where(starved, total, 1.0), s.room, s.size, s.rng), s.size)


def optimal_weights(means: Floats, divergence: Callable[[Floats, Floats], Floats]) -> Floats:
    """The proportions at which every Z_1j equals one value y, and Σ_j d(μ_1, m_j)/d(μ_j, m_j) = 1.

    m_j is the pair's pooled mean. Bisection finds y; for each y, Newton's method finds the ratios x_j = w_j/w_1.
    """
    is_best = np.arange(means.shape[1]) == means.argmax(axis=1)[:, None]
    best = means.max(axis=1, keepdims=True)
    others = np.minimum(means, best - 1e-4 * np.minimum(np.abs(best) + 1e-3, 1))
    low, high = np.zeros(best.shape), np.where(is_best, np.inf, divergence(best, others)).min(axis=1, keepdims=True)
    x = np.zeros(means.shape)
    for _ in range(10):
        y = (low + high) / 2
        for _ in range(4):
            middle = (best + x * others) / (1 + x)
            lead, lag = divergence(best, middle), np.maximum(divergence(others, middle), 1e-300)
            x = np.where(is_best, 0, np.clip((y - lead) / lag, x / 4, 1e3))
        over = (lead / lag).sum(axis=1, keepdims=True) > 1
        low, high = np.where(over, low, y), np.where(over, y, high)
    x[is_best] = 1
    return np.asarray(x / x.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class TopTwo(Policy):
    """Top-two Thompson sampling (Russo, 2016). Draw a top set, then draw again until an arm i leaves it for an arm j.

    After `redraws` failures, the weakest pair stands in. Arm i is pulled with the chance `coin`, by default its share
    of the pair's variance (You et al., 2023), and otherwise j.
    """

    name, goals, caps_groups = "top-two", ("identify",), True
    guarantee = "its stop is proved; asymptotically optimal for Gaussian rewards and k = 1, and otherwise a heuristic"
    coin: float | None = None
    redraws: int = 3

    def check(self, problem: Problem) -> None:
        require_whole("redraws", self.redraws, 0)
        if self.coin is not None:
            require_between("coin", self.coin, 0, 1)

    def select(self, s: Situation) -> Ints:
        slots, mean, noise = Slots(s), s.tally.mean, noise_variance(s.problem, s.tally)
        runs = np.arange(len(mean))
        for _ in range(s.size):
            inside = leaders(Thompson().score(s, slots.planned), s.problem.top)
            variance = noise / (s.tally.weight + (s.tally.pending + slots.planned) * s.problem.trials + 1e-3)
            i, j, threat = self._weakest(s, inside, variance)
            found = np.zeros(len(mean), bool)
            for _ in range(self.redraws):
                draw = Thompson().score(s, slots.planned)
                leaving = argmax(np.where(inside, -draw, -np.inf), s.rng)
                entering = np.where(inside, -np.inf, draw).argmax(axis=1)
                new = ~found & (pick(draw, entering) > pick(draw, leaving) + s.problem.tolerance)
                i, j, found = np.where(new, leaving, i), np.where(new, entering, j), found | new
            share = self.coin or pick(variance, i) / (pick(variance, i) + pick(variance, j))
            heads = s.rng.random(len(mean)) < share
            threat[runs, np.where(heads, j, i)], threat[runs, np.where(heads, i, j)] = 1e99, 1e100
            slots.add_best(untried_first(s, threat, slots.planned))
        return slots.batch

    def _weakest(self, s: Situation, inside: Bools, variance: Floats) -> tuple[Ints, Ints, Floats]:
        """A pair with about the lowest Z, by best responses; and how close each arm is to the other side."""
        mean = s.tally.mean

        def threat(arm: Ints) -> Floats:
            gap = (mean - pick(mean, arm)[:, None]) * np.where(inside, 1, -1) + s.problem.tolerance
            return np.asarray(-gap / np.sqrt(variance + pick(variance, arm)[:, None]))

        against_j = threat(np.where(inside, -np.inf, mean).argmax(axis=1))
        i = np.where(inside, against_j, -np.inf).argmax(axis=1)
        against_i = threat(i)
        return i, np.where(inside, -np.inf, against_i).argmax(axis=1), np.where(inside, against_j, against_i)


@dataclass(frozen=True)
class GPWeakestPair(GPPolicy):
    """Finds the pair of a chosen arm and another that the posterior tells apart least, and pulls whichever arm most
    lowers the variance of their difference. The default for `identify` on arms with features.
    """

    name, goals = "gp-weakest-pair", ("identify",)
    guarantee = "heuristic; its stop rests on the model"

    def choose(self, s: Situation) -> Ints:
        slots, k = Slots(s), s.problem.top
        arms, _ = contest(s, leaders(s.belief.mean, k, s.rng), max(1_000, 2 * s.size))
        view = Lookahead(s, arms, s.tally.pending, s.size)
        covariance = view.covariance(np.tile(np.arange(k), (len(arms), 1)))
        for _ in range(s.size):
            margins = pair_margins(view.mean, view.variance, covariance, s.problem.tolerance)
            # A pair that ties would stay the weakest whatever is pulled, so margins under 1 count as their variance.
            i, j = np.divmod(_blurred(margins, view.variance).reshape(len(arms), -1).argmin(axis=1), margins.shape[2])
            link = pick(covariance, i) - view.covariance(k + j[:, None])[:, 0]
            gain = np.where(pick(slots.open, arms), link**2 / (np.maximum(view.variance, 0) + view.noise), -np.inf)
            best = argmax(gain, s.rng)
            if (best == EMPTY).any():
                slots.add_best(s.belief.mean + 2 * s.belief.sd)
                continue
            slots.add(pick(arms, best))
            row = view.absorb(best)
            covariance -= row[:, :k, None] * row[:, None, :]
        return slots.batch


def _blurred(margins: Floats, variance: Floats) -> Floats:
    spread = np.maximum(variance[:, None, margins.shape[1] :], 0)
    return np.where(margins < 1, -spread, margins)
