"""Policies for arms that share a Gaussian process. μ is the posterior mean and s the posterior sd.

The regret bounds assume a known kernel and the full β. Fitting the kernel, or scaling β down, makes them heuristics.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.core.errors import require, require_between, require_choice, require_whole
from armful.core.problem import Problem
from armful.core.situation import Situation
from armful.policies.base import Policy, Slots, take
from armful.policies.lookahead import fill_by_ucb, fill_greedily, informed_or_spread
from armful.policies.set_search import best_set


class GPPolicy(Policy):
    """Spreads its pulls evenly until the model has had something to learn from."""

    goals: ClassVar[tuple[str, ...]] = ("earn", "find", "identify")
    needs_gp, caps_groups = True, True

    @abstractmethod
    def choose(self, s: Situation) -> Ints:
        """The batch, from an informed belief."""

    def select(self, s: Situation) -> Ints:
        return informed_or_spread(s, lambda: self.choose(s))


def srinivas(arms: float, t: int, delta: float) -> float:
    """β_t = 2·ln(N·t²·π²/6δ)."""
    return float(2 * np.log(arms * t**2 * np.pi**2 / (6 * delta)))


def chowdhury(norm: float, noise_sd: Floats | float, information: Floats | float, delta: float) -> Floats:
    """√β_t = B + R·√(2·(γ + 1 + ln(1/δ))), with the information gained so far as γ."""
    return np.asarray(norm + noise_sd * np.sqrt(2 * (information + 1 + np.log(1 / delta))))


@dataclass(frozen=True)
class UCBPolicy(GPPolicy):
    """The β of μ + √β·s: a number, `srinivas`, `chowdhury` or `auto`, times `beta_scale`.

    `auto` is a heuristic. For `find`, √β falls from 2.7 + 0.2·ln K to 1 over the planned rounds, or toward 1 as rounds
    pass if there is no plan. Otherwise it is Srinivas's β divided by 5, as in that paper's experiments.
    """

    beta: float | str = "auto"
    beta_scale: float = 1.0
    delta: float = 0.1
    norm: float = 1.0
    """B, the bound on the function's RKHS norm, for `chowdhury`."""

    def check(self, problem: Problem) -> None:
        if isinstance(self.beta, str):
            require_choice("beta, unless it is a number,", self.beta, ("auto", "srinivas", "chowdhury"))
        else:
            require_between("beta", self.beta, 0, closed=True)
        require_between("beta_scale", self.beta_scale, 0)
        require_between("delta", self.delta, 0, 1)
        require_between("norm", self.norm, 0)

    def width(self, s: Situation, later: int = 0) -> Floats:
        """√β for this round, or for a later one, as (R, 1)."""
        t = s.round + later
        beta: Floats | float
        if not isinstance(self.beta, str):
            beta = self.beta
        elif self.beta == "chowdhury":
            noise_sd = np.sqrt(s.belief.noise.max(axis=1, keepdims=True)) / s.gaussian.scale
            beta = chowdhury(self.norm, noise_sd, s.gaussian.information[:, None], self.delta) ** 2
        elif self.beta == "srinivas" or s.problem.goal != "find":
            beta = srinivas(s.problem.arms, t, self.delta) / (5 if self.beta == "auto" else 1)
        else:
            left = s.rounds_left
            ahead = 0.85 ** max(t - 2, 0) if left is None else min((left - 1) / max(t + left - 3, 1), 1)
            beta = (1 + (1.7 + 0.2 * np.log(s.problem.batch)) * ahead) ** 2
        return np.sqrt(self.beta_scale * beta) * np.ones((s.shape[0], 1))


@dataclass(frozen=True)
class GPUCB(UCBPolicy):
    """The K highest μ + √β·s: GP-UCB (Srinivas et al., 2010) at K = 1, and the naive batch rule BGPUCB above it."""

    name = "gp-ucb"
    guarantee = "proved for a known kernel and beta=srinivas or chowdhury: regret Õ(√(Tγ)) or Õ(γ√T); else a heuristic"

    def choose(self, s: Situation) -> Ints:
        slots = Slots(s)
        fill_by_ucb(s, slots, s.size, self.width(s), ahead=False)
        return slots.batch


@dataclass(frozen=True)
class GPLookahead(UCBPolicy):
    """LBGPUCB, or GP-BUCB (Desautels et al., 2014): pick by μ + √β·s, and update s, but not μ, after each pick."""

    name = "gp-lookahead"
    guarantee = "heuristic at the default beta; proved for a known kernel if beta is widened for the pending pulls"

    def choose(self, s: Situation) -> Ints:
        slots = Slots(s)
        fill_by_ucb(s, slots, s.size, self.width(s))
        return slots.batch


@dataclass(frozen=True)
class GPUCBPE(UCBPolicy):
    """GP-UCB-PE (Contal et al., 2013): `explore` slots, all but one by default, go to the highest updated s.

    They stay in the region {μ + 2·√β_{t+1}·s ≥ max(μ − √β_t·s)}, as long as it has arms to give.
    """

    name = "gp-ucb-pe"
    guarantee = "proved for a known kernel and beta=srinivas: bounds the regret of each batch's best arm, not of all K"
    explore: int | None = None

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if self.explore is not None:
            require_whole("explore", self.explore, 0)
            require(self.explore <= problem.batch, f"explore={self.explore} is more than the batch of {problem.batch}")

    def choose(self, s: Situation) -> Ints:
        slots, mean, sd = Slots(s), s.belief.mean, s.belief.sd
        fill_by_ucb(s, slots, 1 if self.explore is None else max(s.size - self.explore, 0), self.width(s))
        region = mean + 2 * self.width(s, 1) * sd >= (mean - self.width(s) * sd).max(axis=1, keepdims=True)
        handicap = np.where(region, 0, 2 * sd.max(axis=1, keepdims=True))
        fill_greedily(s, slots, s.size, sd - handicap, lambda view: view.sd - view.of(handicap))
        return slots.batch


@dataclass(frozen=True)
class GPSetUCB(UCBPolicy):
    """IBGPUCB: the set A of K arms with the highest 1ᵀμ_A + √(β·1ᵀΣ_AA·1). It favours correlated arms.

    Branch and bound finds that set exactly, unless it would take more than `effort` bound evaluations. Then a local
    search gives the set, and a note says so.
    """

    name, caps_groups = "gp-set-ucb", False
    guarantee = "the search is exact within its effort; the regret bound needs β with binomial(N, K) in place of N"
    effort: int = 2_000_000

    def check(self, problem: Problem) -> None:
        super().check(problem)
        require_whole("effort", self.effort)
        require(problem.repeats == 1, "gp-set-ucb chooses a set of distinct arms, so repeats must be 1")

    def choose(self, s: Situation) -> Ints:
        batch, exact = best_set(s, self.width(s), self.effort)
        if not exact:
            s.notes.append(f"gp-set-ucb passed its effort of {self.effort:,}, so a local search chose the batch.")
        return batch


@dataclass(frozen=True)
class GPThompson(GPPolicy):
    """BGPTS, and GP-TS at K = 1: the K highest arms of one joint draw. `draws="each"` draws anew for every slot.

    `positive` keeps only upward perturbations: max(draw, μ). `scale` multiplies the perturbation.
    """

    name = "gp-thompson"
    guarantee = "proved for a known kernel: Bayesian regret Õ(√(Tγ)); positive and scale are heuristics"
    draws: str = "one"
    positive: bool = False
    scale: float = 1.0

    def check(self, problem: Problem) -> None:
        require_choice("draws", self.draws, ("one", "each"))
        require(isinstance(self.positive, bool), f"positive must be true or false, not {self.positive!r}")
        require_between("scale", self.scale, 0)

    def _draws(self, s: Situation, count: int) -> Floats:
        draws = s.belief.draw(s.rng, count)
        if self.positive or self.scale != 1:
            mean = s.belief.mean
            draws = mean + self.scale * np.maximum(draws - mean, 0 if self.positive else -np.inf)
        return draws

    def choose(self, s: Situation) -> Ints:
        if self.draws == "one" and s.problem.repeats == 1:
            return take(s, self._draws(s, 1)[0])
        slots, at_once = Slots(s), max(1, 25_000_000 // s.tally.mean.size)
        while slots.count < s.size:
            for draw in self._draws(s, min(at_once, s.size - slots.count)):
                slots.add_best(draw)
        return slots.batch
