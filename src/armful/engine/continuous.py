"""Batches from a continuous space: the engine's GP policies, with a gradient search in place of a list of arms.

Each pick starts from the best of a random pool, some of it spread over the space and some close to the best results,
and then climbs. The search is a heuristic: it may stop at a local maximum.
"""

from dataclasses import replace

import numpy as np

from armful.core.arrays import Bools, Floats, Ints
from armful.core.points import Points
from armful.core.randomness import Stream, generator
from armful.core.ranking import highest
from armful.engine.engine import Engine, State
from armful.models.gp.belief import Fitted, GPBelief
from armful.models.gp.kernel import Cross, Kernel
from armful.models.gp.shapes import SHAPES
from armful.models.gp.surface import Landscape, Paths, Surface
from armful.policies.gp import GPLookahead, UCBPolicy
from armful.tables.space import Space

POLICIES = ("gp-lookahead", "gp-ucb", "gp-thompson", "random")
_SPREAD, _NEAR, _STARTS, _STEPS = 600, 400, 8, 12


def propose(engine: Engine, state: State, space: Space, round: int, size: int) -> Points:
    """Up to `size` points that have not been tried. There are fewer only if a discrete space has run out."""
    assert engine.model is not None
    tried, tally = engine.model.points, state.evidence.tally
    rng = generator(engine.seed, Stream.SEARCH, round)
    measured, pending = tally.results[0] > 0, tally.pending[0] > 0
    batch = _Batch(space, tried, ~measured & ~pending)
    if engine.policy.name != "random" and measured.sum() >= start_size(space, engine.problem.budget):
        belief = engine.belief(state)
        assert isinstance(belief, GPBelief)
        if (fitted := belief.runs[0]).informed:
            pool = _pool(space, fitted, rng)
            if isinstance(engine.policy, UCBPolicy):
                width = float(engine.policy.width(engine.situation(state, round))[0, 0])
                surface = Surface(fitted, pool)
                for arm in np.flatnonzero(pending):
                    surface.absorb(tried[arm : arm + 1])
                _by_ucb(batch, surface, *_boldness(engine, len(tried), size, width, fitted))
            else:
                _by_thompson(batch, Paths(fitted, pool, rng, size), pool, fitted.posterior.kernel.lengthscales, size)
    if engine.policy.name != "random" and len(batch) < size:
        batch.fill(_even(space, engine.seed, len(tried), size), size)
    if len(batch) < size:
        batch.fill(_random(space, rng, 20 * size + 2_000), size)
    return batch.points


def start_size(space: Space, budget: int | None) -> int:
    """How many results are spread evenly before the model takes over."""
    return max(3, min(2 * len(space.parameters) + 2, (budget or 10**6) // 4))


def _boldness(engine: Engine, tried: int, size: int, width: float, fitted: Fitted) -> tuple[Floats, Floats]:
    """For each slot: √β, and the least by which its bound must beat the best mean, in sds of the results.

    Under `auto`, the slots range from 0.4 to 1 times a width that falls from 3 to 1. The boldest quarter must also
    promise a real gain, or a plateau would take every pick; and so must more slots once good results are equal.
    """
    policy, budget = engine.policy, engine.problem.budget
    if not isinstance(policy, GPLookahead) or policy.beta != "auto":
        return np.full(size, width), np.full(size, -np.inf)
    ahead = 0.5 if budget is None or tried >= budget else max(1 - (tried + size) / budget, 0)
    share = (np.arange(size) + 0.5) / size if size > 3 else np.sort((tried + np.arange(size)) * 0.618 % 1)
    widths = (0.4 + 0.6 * share) * (1 + 2 * ahead) * policy.beta_scale**0.5
    good = fitted.rows.value[fitted.rows.value >= np.median(fitted.rows.value)]
    repeated = 1 - len(np.unique(good)) / len(good)
    return widths, np.where(share > 0.75 - repeated, 0.8 * ahead, -np.inf)


class _Batch:
    """The points picked so far. None repeats a point that was tried before."""

    def __init__(self, space: Space, tried: Points, failed: Bools) -> None:
        self.space, self.points, self.tried, self.failed = space, tried[:0], tried, failed
        self._seen = set(self._keys(tried))

    def __len__(self) -> int:
        return len(self.points)

    @staticmethod
    def _keys(points: Points) -> list[bytes]:
        return [row.tobytes() for row in np.hstack([np.round(points.numeric, 9) + 0.0, points.codes])]

    def fill(self, choices: Points, size: int) -> None:
        """Add the first new ones of these points, until there are `size`."""
        new: list[int] = []
        for at, key in enumerate(self._keys(choices)):
            if len(self) + len(new) < size and key not in self._seen:
                self._seen.add(key)
                new.append(at)
        self.points = self.points.then(choices[np.array(new, int)])

    def _doomed(self, points: Points) -> Bools:
        """Whether a failure is about as near as any other point tried. It has no value for the model to go by."""
        if not self.failed.any():
            return np.zeros(len(points), bool)
        plain = Kernel(SHAPES["rbf"], np.ones(len(self.space.parameters)))
        r2 = Cross(plain, self.tried).distances(points)[0]
        return np.asarray(r2[:, self.failed].min(axis=1) < 2 * r2[:, ~self.failed].min(axis=1))

    def add_best(self, landscape: Landscape, climbed: Points, pool: Points, pool_scores: Floats) -> bool:
        """Add the best new point among the climbed ones, once their integers are whole, or else from the pool."""
        size, snapped = len(self) + 1, replace(climbed, numeric=self.space.snapped(climbed.numeric))
        scores = np.append(landscape(snapped)[0], pool_scores)
        choices = snapped.then(pool)
        order = np.lexsort((-scores, self._doomed(choices)))
        for part in (order[:4], order[4:]):
            if len(self) < size:
                self.fill(choices[part], size)
        return len(self) == size


def _by_ucb(batch: _Batch, surface: Surface, widths: Floats, gains: Floats) -> None:
    pool = surface.pool
    for slot, (least, gain) in enumerate(zip(widths, gains)):
        width = max(least, ((surface.mean.max() + gain - surface.mean) / surface.sd).min())
        scores, landscape = surface.mean + width * surface.sd, surface.ucb(width)
        climbed = climb(landscape, pool[_starts(scores)], surface.kernel.lengthscales)
        if batch.add_best(landscape, climbed, pool, scores) and slot + 1 < len(widths):
            surface.absorb(batch.points[-1:])


def _by_thompson(batch: _Batch, paths: Paths, pool: Points, lengthscales: Floats, size: int) -> None:
    scores = paths(pool).T
    starts = np.concatenate([_starts(each) for each in scores])
    climbed = climb(paths.own(np.repeat(np.arange(size), _STARTS)), pool[starts], lengthscales)
    for path in range(size):
        own = climbed[path * _STARTS : (path + 1) * _STARTS]
        batch.add_best(paths.own(np.full(_STARTS, path)), own, pool, scores[path])


def _starts(scores: Floats) -> Ints:
    """The best of the spread part of the pool, and of the part near the best results."""
    return np.append(highest(scores[:_SPREAD], _STARTS // 2), _SPREAD + highest(scores[_SPREAD:], _STARTS // 2))


def climb(landscape: Landscape, starts: Points, lengthscales: Floats) -> Points:
    """Projected gradient ascent from all starts at once, with Barzilai and Borwein's step for each."""
    if not starts.numeric.shape[1]:
        return starts
    x, metric = starts.numeric.copy(), np.minimum(lengthscales[: starts.numeric.shape[1]], 2.0) ** 2
    value, gradient = landscape(starts)
    step = 0.05 / np.sqrt(np.square(gradient) @ metric + 1e-20)
    for _ in range(_STEPS):
        trial = np.clip(x + step[:, None] * metric * gradient, 0, 1)
        new_value, new_gradient = landscape(replace(starts, numeric=trial))
        move, better = trial - x, new_value > value
        bend = np.einsum("ij,ij->i", move, gradient - new_gradient)
        secant = np.where(bend > 0, np.square(move) @ (1 / metric) / np.maximum(bend, 1e-200), np.inf)
        step = np.minimum(secant, step * np.where(better, 8, 0.4))
        x[better], value[better], gradient[better] = trial[better], new_value[better], new_gradient[better]
    return replace(starts, numeric=x)


def _pool(space: Space, fitted: Fitted, rng: np.random.Generator) -> Points:
    """Random points, followed by points that differ from one of the best results in some of their parameters."""
    posterior, anywhere = fitted.posterior, _random(space, rng, _SPREAD + _NEAR)
    arms = fitted.rows.arms
    leading = arms[np.argsort(-posterior.moments(arms)[0])]
    near = posterior.points[leading[np.minimum(rng.geometric(0.3, _NEAR), len(leading)) - 1]]
    steps = rng.standard_normal(near.numeric.shape) * 10 ** rng.uniform(-2.5, -0.5, (_NEAR, 1))
    changed = rng.random((_NEAR, len(space.parameters))) < rng.uniform(0.5 / len(space.parameters), 1, (_NEAR, 1))
    numeric = near.numeric.shape[1]
    anywhere.numeric[_SPREAD:] = space.snapped(np.clip(near.numeric + steps * changed[:, :numeric], 0, 1))
    anywhere.codes[_SPREAD:] = np.where(changed[:, numeric:], anywhere.codes[_SPREAD:], near.codes)
    return anywhere


def _random(space: Space, rng: np.random.Generator, count: int) -> Points:
    return space.at(rng.random((count, len(space.parameters))))


def _even(space: Space, seed: int, skip: int, count: int) -> Points:
    """The next points of a sequence that fills the space evenly: x_n = shift + n·√primes, modulo 1."""
    dimensions, rng = len(space.parameters), generator(seed, Stream.SEARCH, 0)
    primes = [n for n in range(2, 15 * dimensions + 3) if all(n % d for d in range(2, int(n**0.5) + 1))][:dimensions]
    steps = (skip + np.arange(count))[:, None] * np.sqrt(rng.permutation(primes))
    return space.at((rng.random(dimensions) + steps) % 1)
