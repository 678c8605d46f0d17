"""Index policies for earning on independent arms. t counts rounds, and n an arm's pulls or trials."""

from dataclasses import dataclass

import numpy as np

from armful.core import randomness
from armful.core.arrays import Floats, Ints
from armful.core.divergence import kl_upper
from armful.core.errors import require_between, require_choice
from armful.core.noise import noise_variance
from armful.core.problem import Problem
from armful.core.situation import Situation
from armful.policies.base import IndexPolicy, per_count, reward_scale, untried_first
from armful.stopping.rule import unit_means


@dataclass(frozen=True)
class Random(IndexPolicy):
    """Every arm is as likely as any other: the baseline."""

    name, goals, guarantee = "random", ("find", "identify", "earn"), "none: it is the baseline"

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        return s.rng.random(s.shape)


@dataclass(frozen=True)
class UCB(IndexPolicy):
    """μ̂ + √(a·ln t/n). UCB1 (Auer et al., 2002) has a = 2; CUCB (Chen et al., 2013), for K > 1, has a = 1.5."""

    name, goals = "ucb", ("earn",)
    guarantee = "proved: regret O(log T) for bounded rewards, at the default a or above"
    a: float | None = None

    def check(self, problem: Problem) -> None:
        if self.a is not None:
            require_between("a", self.a, 0, closed=True)

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        a = self.a if self.a is not None else 2.0 if s.problem.batch == 1 else 1.5
        index = per_count(s, a * np.log(s.round) * reward_scale(s) ** 2, planned)
        np.sqrt(index, out=index)
        index += s.tally.mean
        return untried_first(s, index, planned)


@dataclass(frozen=True)
class KLUCB(IndexPolicy):
    """The largest q with n·kl(μ̂, q) ≤ ln t + c·ln ln t (Garivier and Cappé, 2011)."""

    name, goals = "kl-ucb", ("earn",)
    guarantee = "proved: asymptotically optimal for Bernoulli rewards, at c = 3 (c = 0 is the usual practice)"
    c: float = 0.0

    def check(self, problem: Problem) -> None:
        require_between("c", self.c, 0, closed=True)

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        level = per_count(s, np.log(s.round) + self.c * np.log(max(np.log(s.round), 1)), planned)
        if s.problem.support is None:
            return untried_first(s, s.tally.mean + reward_scale(s) * np.sqrt(2 * level), planned)
        mean, low, width = unit_means(s.problem, s.tally)
        return untried_first(s, low + width * kl_upper(mean, level, steps=4), planned)


@dataclass(frozen=True)
class Thompson(IndexPolicy):
    """A draw from each arm's posterior: Beta(1 + successes, 1 + failures), or N(μ̂, σ²/(n + 1)).

    With K > 1 the Beta form is multiple-play Thompson sampling (Komiyama et al., 2015). The Gaussian form first tries
    each arm once, because μ̂ means nothing before that.
    """

    name, goals = "thompson", ("earn",)
    guarantee = "proved: the Beta form is asymptotically optimal for any K; the Gaussian form is a heuristic"
    form: str = "auto"

    def check(self, problem: Problem) -> None:
        require_choice("form", self.form, ("auto", "gaussian", "beta")[: 2 + (problem.reward == "bernoulli")])

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        tally = s.tally
        if s.problem.reward == "bernoulli" and self.form != "gaussian":
            return randomness.beta(s.rng, 1 + tally.total, 1 + tally.weight - tally.total)
        variance = 1.0 if s.problem.reward == "bernoulli" else noise_variance(s.problem, tally)
        draw = tally.mean + np.sqrt(variance / (tally.weight + 1)) * s.rng.standard_normal(s.shape)
        return untried_first(s, draw, planned)


@dataclass(frozen=True)
class Perturbed(IndexPolicy):
    """μ̂ + amplitude·Z·√((2 + ε)·ln t/max(1, n)), with Z uniform on [−1, 1] (Kim and Tewari, 2019)."""

    name, goals = "perturbed", ("earn",)
    guarantee = "proved: regret O(log T) for K = 1, rewards in [0, 1] and amplitude 1; otherwise a heuristic"
    amplitude: float = 1.0
    epsilon: float = 0.1

    def check(self, problem: Problem) -> None:
        require_between("amplitude", self.amplitude, 0, closed=True)
        require_between("epsilon", self.epsilon, 0)

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        width = reward_scale(s) * np.sqrt((2 + self.epsilon) * np.log(s.round) / np.maximum(s.tally.weight, 1))
        index = s.tally.mean + self.amplitude * s.rng.uniform(-1, 1, s.shape) * width
        # An untried arm counts as 0, which is only a fair guess for rewards in [0, 1].
        return index if s.problem.support == (0.0, 1.0) else untried_first(s, index, planned)


@dataclass(frozen=True)
class BayesUCB(IndexPolicy):
    """Posterior mean + width·sd, under a prior learned across the arms. The default for `earn`.

    The width mimics the finite-horizon Gittins index. It depends on s, the information that the rounds left could
    add about an arm over what is known of it: width² = ln(1 + s/30 + (s/15)²). That vanishes in the last round, and
    nears 2·ln s for long horizons. Without a horizon, three times the rounds played are taken to be left.
    """

    name, goals = "bayes-ucb", ("earn",)
    guarantee = "heuristic"

    def score(self, s: Situation, planned: Ints | int) -> Floats:
        belief = s.belief
        future = 3.0 * (s.round + 10) if s.rounds_left is None else s.rounds_left - 1.0
        if s.problem.half_life is not None:
            future = min(future, 3 * s.problem.half_life)
        variance, noise = belief.sd**2, np.maximum(belief.noise, 1e-300)
        variance = variance * noise / (noise + (s.tally.pending + planned) * variance)
        gain = np.minimum(variance / noise, 1e6) * (future * s.problem.repeats)
        return np.asarray(belief.mean + np.sqrt(variance * np.log1p(gain / 30 + (gain / 15) ** 2)))
