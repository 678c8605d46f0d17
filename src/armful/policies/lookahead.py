"""Filling a batch greedily under a Gaussian belief, where each pick lowers the variance of the arms near it."""

from collections.abc import Callable

import numpy as np

from armful.core.arrays import EMPTY, Bools, Floats, Ints, batch_of, pick
from armful.core.ranking import highest, top
from armful.core.situation import Situation
from armful.policies.base import Slots

_LONGEST_SHORTLIST = 8_192


class Lookahead:
    """The posterior of some arms as it will be once the pulls under way are in. Their values do not matter."""

    def __init__(self, s: Situation, arms: Ints, under_way: Floats | None, picks: int) -> None:
        """`under_way` counts pulls per arm; `picks` is how many more will be absorbed."""
        runs, size = arms.shape
        earlier = np.zeros((runs, 0), int) if under_way is None else batch_of((under_way > 0.5).astype(np.int8))
        self.arms, self.size, self.used = arms, size, earlier.shape[1]
        everyone = np.hstack([arms, np.maximum(earlier, 0)])
        self._joint = s.gaussian.joint(everyone)
        self.mean, self.variance = self._joint.mean[:, :size], self._joint.variance[:, :size].copy()
        noise = pick(np.broadcast_to(s.belief.noise, s.shape), everyone) + 1e-10 * s.gaussian.scale**2
        self.noise = noise[:, :size]
        self._factors = np.empty((runs, self.used + picks, size))  # Σ after = Σ − FᵀF.
        if self.used and under_way is not None:
            real = earlier != EMPTY
            rows = self._joint.covariance(np.tile(size + np.arange(self.used), (runs, 1))) * real[:, :, None]
            extra = noise[:, size:] / np.maximum(pick(under_way, everyone[:, size:]), 1)
            block = rows[:, :, size:] * real[:, None, :] + np.eye(self.used) * extra[:, None, :]
            self._factors[:, : self.used] = np.linalg.inv(np.linalg.cholesky(block)) @ rows[:, :, :size]
            self.variance -= np.square(self._factors[:, : self.used]).sum(axis=1)

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self.variance, 0))

    def of(self, values: Floats) -> Floats:
        """The entries of an (R, N) array for these arms."""
        return pick(values, self.arms)

    def covariance(self, positions: Ints) -> Floats:
        """Rows (R, J) of the covariance as it now stands."""
        factors = self._factors[:, : self.used]
        left = np.take_along_axis(factors, positions[:, None, :], axis=2).transpose(0, 2, 1)
        return np.asarray(self._joint.covariance(positions)[:, :, : self.size] - left @ factors)

    def absorb(self, position: Ints) -> Floats:
        """Subtract Σ(·, x)·Σ(x, ·)/(Σ(x, x) + σ²) for one more pull in each run; returns that term's square root."""
        row = self.covariance(position[:, None])[:, 0]
        row /= np.sqrt(np.maximum(pick(row, position), 0) + pick(self.noise, position))[:, None]
        self._factors[:, self.used] = row
        self.used += 1
        self.variance -= row * row
        return row


def fill_greedily(
    s: Situation, slots: Slots, until: int, ceiling: Floats, score: Callable[[Lookahead], Floats], ahead: bool = True
) -> None:
    """Fill slots with the open arm of highest `score`, exactly, while scoring only a shortlist.

    `ceiling` bounds every score from above. Scores only fall as pulls are added, so a shortlisted arm that beats the
    highest ceiling outside the list is the best of all. When none does, the scores become the new ceilings, and a
    longer list is drawn up.
    """
    arms_in_all, size = s.shape[1], shortlist_size(s)
    # Ties fall by a tiny random bonus, which also outweighs rounding: a change of units then changes no pick.
    bonus = s.rng.random(s.shape) * (1e-7 * s.gaussian.scale)
    ceiling = ceiling + bonus
    while slots.count < until and slots.open.any():
        ceiling[~slots.open] = -np.inf
        arms = highest(ceiling, min(size, arms_in_all))
        np.put_along_axis(ceiling, arms, -np.inf, axis=1)
        cut = ceiling.max(axis=1)
        view = Lookahead(s, arms, s.tally.pending + slots.planned if ahead else None, until - slots.count)
        extra = pick(bonus, arms)
        while slots.count < until:
            scores = np.where(pick(slots.open, arms), score(view) + extra, -np.inf)
            best = scores.argmax(axis=1)
            if (pick(scores, best) < cut).any():
                np.put_along_axis(ceiling, arms, scores, axis=1)
                break
            slots.add(np.where(pick(scores, best) > -np.inf, pick(arms, best), EMPTY))
            if ahead and slots.count < until:
                view.absorb(best)
        size = max(size, min(2 * size, _LONGEST_SHORTLIST))


def shortlist_size(s: Situation) -> int:
    """The length of the first shortlist."""
    return max(512, min(10 * s.size, _LONGEST_SHORTLIST), 2 * s.size)


def fill_by_ucb(s: Situation, slots: Slots, until: int, width: Floats | float, ahead: bool = True) -> None:
    """Fill slots by mean + width·sd."""
    widths = np.broadcast_to(np.reshape(width, (-1, 1)), (s.shape[0], 1))
    ceiling = s.gaussian.ceiling(widths, slots.open, 2 * shortlist_size(s))
    fill_greedily(s, slots, until, ceiling, lambda view: view.mean + widths * view.sd, ahead)


def spread_out(s: Situation) -> Ints:
    """A batch that covers the arms evenly, for a model that has learned nothing yet (kernel herding; a heuristic).

    Each pick is the arm least like those already pulled, compared with how like the whole table it is.
    """
    slots, runs = Slots(s), s.shape[0]
    pool = top(np.where(slots.open, s.rng.random(s.shape), -np.inf), min(s.shape[1], max(2_000, 2 * s.size)), s.rng)
    pool = np.where(pool == EMPTY, np.maximum(pool[:, :1], 0), pool)
    pulls = s.tally.results + s.tally.pending
    earlier = np.maximum(batch_of((pulls > 0).astype(np.int8))[:, :2_000], 0)
    size, counts = pool.shape[1], pick(pulls, earlier)
    prior = s.gaussian.prior_covariance(np.hstack([pool, earlier]))

    def likeness(positions: Ints) -> Floats:
        return prior(np.broadcast_to(positions, (runs, positions.shape[-1])))[:, :, :size]

    typical = likeness(np.arange(min(size, 256))).mean(axis=1)
    crowding = np.einsum("rj,rjs->rs", counts, likeness(size + np.arange(earlier.shape[1])))
    bonus = s.rng.random(typical.shape) * 1e-7 * typical.max()
    for slot in range(s.size):
        placed = counts.sum(axis=1, keepdims=True) + slot
        scores = np.where(pick(slots.open, pool), (placed + (placed > 0)) * typical - crowding + bonus, -np.inf)
        best = scores.argmax(axis=1)
        if np.isfinite(pick(scores, best)).all():
            slots.add(pick(pool, best))
        else:
            slots.add_best(s.rng.random(s.shape))
        crowding += likeness(best[:, None])[:, 0]
    return slots.batch


def informed_or_spread(s: Situation, choose: Callable[[], Ints]) -> Ints:
    """`choose()` for the runs whose model has learned something, and an even spread for the others."""
    informed: Bools = s.gaussian.informed
    if informed.all():
        return choose()
    return np.where(informed[:, None], choose(), spread_out(s)) if informed.any() else spread_out(s)
