"""The set of K arms that maximises Σμ + width·√(ΣΣ covariance), by branch and bound."""

import numpy as np

from armful.core.arrays import EMPTY, Floats, Ints, pick
from armful.core.ranking import top
from armful.core.situation import Situation

_SHORTLIST = 1_500


def best_set(s: Situation, width: Floats, effort: int) -> tuple[Ints, bool]:
    """Each run's best set, and whether all are proved best. A set never scores above the sum of its arms' UCBs."""
    size = min(s.shape[1], max(_SHORTLIST, 2 * s.size))
    single = s.gaussian.ceiling(width, s.room > 0, size)
    ranked = top(single, size + 1, s.rng)
    arms = np.maximum(ranked[:, :size], 0)
    joint = s.gaussian.joint(arms)
    covariances = joint.covariance(np.tile(np.arange(size), (len(arms), 1)))
    batch, all_exact = np.full((len(arms), s.size), EMPTY), True
    for run, covariance in enumerate(covariances):
        count = int((ranked[run, :size] != EMPTY).sum())
        if k := min(s.size, count):
            chosen, value, exact = search(joint.mean[run, :count], covariance[:count, :count], width[run, 0], k, effort)
            batch[run, :k] = arms[run, chosen]
            if ranked[run, size] != EMPTY:
                exact &= bool(single[run, ranked[run, [*range(k - 1), size]]].sum() <= value)
            all_exact &= exact
    return batch, all_exact


def search(mean: Floats, covariance: Floats, width: float, k: int, effort: int) -> tuple[Ints, float, bool]:
    """The best set of k, its score, and whether it is proved best."""
    single = mean + width * np.sqrt(np.maximum(covariance.diagonal(), 0))
    order = np.argsort(-single, kind="stable")
    best, value = _local_search(mean, covariance, width, order[:k])
    order = order[single[order] + single[order[: k - 1]].sum() > value]
    if len(order) <= k:
        return best, value, True
    mean, covariance, single = mean[order], covariance[np.ix_(order, order)], single[order]
    size, sums = len(order), np.append(0, np.cumsum(single))
    # Partial sets, each in rising order, grow one arm at a time. `links` holds each one's covariance with every arm.
    sets, total, variance, links = np.zeros((1, 0), int), np.zeros(1), np.zeros(1), np.zeros((1, size))
    for left in range(k - 1, -1, -1):
        following = np.arange(1, size + 1)
        rest = np.where(following + left <= size, sums[np.minimum(following + left, size)] - sums[1:], -np.inf)
        totals, variances = total[:, None] + mean, variance[:, None] + 2 * links + covariance.diagonal()
        bounds = totals + width * np.sqrt(np.maximum(variances, 0)) + rest
        parent, arm = np.nonzero((bounds > value) & (np.arange(size) > sets.max(axis=1, initial=-1)[:, None]))
        effort -= len(arm) * size * (left > 0)
        if effort < 0:
            for start in np.linspace(0, size - 1, 12).astype(int):
                found, score = _local_search(mean, covariance, width, np.argsort(-covariance[start])[:k])
                best, value = (order[found], score) if score > value else (best, value)
            return best, value, False
        if not len(arm):
            return best, value, True
        sets, total, variance = np.column_stack([sets[parent], arm]), totals[parent, arm], variances[parent, arm]
        if left:
            links = links[parent] + covariance[arm]
    scores = total + width * np.sqrt(np.maximum(variance, 0))
    return order[sets[scores.argmax()]], float(scores.max()), True


def _local_search(mean: Floats, covariance: Floats, width: float, start: Ints) -> tuple[Ints, float]:
    """Swap one arm for another while that helps."""
    chosen, diagonal = start.copy(), covariance.diagonal()
    while True:
        rows = covariance[chosen]
        links = rows.sum(axis=0)
        variance, total = links[chosen].sum(), mean[chosen].sum()
        value = float(total + width * np.sqrt(max(variance, 0)))
        without = variance - 2 * links[chosen] + diagonal[chosen]
        variances = np.maximum(without[:, None] + 2 * (links - rows) + diagonal, 0)
        swaps = total - mean[chosen, None] + mean + width * np.sqrt(variances)
        swaps[:, chosen] = -np.inf
        arm = swaps.argmax(axis=1)
        slot = pick(swaps, arm).argmax()
        if swaps[slot, arm[slot]] <= value + 1e-12 * (abs(value) + width * diagonal.max() ** 0.5):
            return chosen, value
        chosen[slot] = arm[slot]
