"""How much each arm must be sampled before a pair rule stops, if the means are what they now seem. A heuristic."""

import numpy as np

from armful.core.arrays import Bools, Floats
from armful.core.divergence import kl
from armful.core.noise import noise_variance
from armful.core.problem import Problem
from armful.core.tally import Tally
from armful.stopping.pairs import BetaBinomial


def needed_weight(problem: Problem, tally: Tally, chosen: Bools) -> Floats:
    """The cheapest allocation under which every pair just passes, in a normal approximation.

    Let d be an arm's gap to the other side plus the tolerance, and d₀ the least gap. All pairs pass if each chosen
    arm has n = 2·threshold·variance/(d² − (1−θ)·d₀²), and each other arm the same with θ. The θ that costs least is
    found by bisection. For k = 1 and Gaussian rewards this is the optimal allocation of Garivier and Kaufmann.
    """
    n, bernoulli = np.maximum(tally.weight, problem.trials), problem.reward == "bernoulli"
    mean = (tally.total + 0.5) / (tally.weight + 1) if bernoulli else tally.mean
    variance = noise_variance(problem, tally) + np.zeros(mean.shape)
    last, first = np.where(chosen, mean, np.inf).argmin(axis=1), np.where(chosen, -np.inf, mean).argmax(axis=1)
    runs = np.arange(len(mean))[:, None]
    last, first = (runs, last[:, None]), (runs, first[:, None])
    gap = np.maximum(np.where(chosen, mean - mean[first], mean[last] - mean), 0) + problem.tolerance
    if bernoulli:
        far = np.clip(mean + np.where(chosen, -gap, gap), mean / 4, (3 + mean) / 4)
        variance = np.where(gap > 1e-3 * mean, (far - mean) ** 2 / np.maximum(2 * kl(mean, far), 1e-300), variance)
    # A gap below its own standard error is noise: without this floor a tie would take every pull.
    square = np.maximum(gap**2, variance[last] / n[last] + variance[first] / n[first])
    least = square.min(axis=1, keepdims=True)
    sign = np.where(chosen, 1.0, -1.0)
    base = square / least - chosen
    cost = variance * (BetaBinomial().level(problem) + np.log(np.maximum(n, n[last])) * 0.75 + np.log1p(n) * 0.25)
    theta, step, signed = np.full(least.shape, 0.5), 0.25, cost * sign
    for _ in range(7):
        theta += step * np.sign((signed / (base + sign * theta) ** 2).sum(axis=1, keepdims=True))
        step /= 2
    return np.asarray(2 * cost / (least * (base + sign * theta)))


def rounds_to_go(problem: Problem, tally: Tally, chosen: Bools) -> int:
    """About how many more rounds the first run needs, within the limits on the batch and on repeats."""
    ahead = Tally(*(array[:1].copy() for array in vars(tally).values()))
    pulls = np.ceil(np.maximum(needed_weight(problem, ahead, chosen[:1]) - ahead.weight, 0) / problem.trials)
    return max(1, int(np.ceil(max(pulls.sum() / problem.batch, pulls.max() / problem.repeats))))
