"""Aggressive elimination (Agarwal et al., 2017), and a variant that samples by a perturbed index."""

from dataclasses import dataclass, replace

import numpy as np

from armful.core.arrays import Bools, Floats, Ints
from armful.core.errors import require, require_between, require_whole
from armful.core.problem import Problem
from armful.core.situation import Situation
from armful.policies.elimination import OPEN, Elimination
from armful.policies.index import Perturbed
from armful.stopping.rule import observed, sub_gaussian


def log_star(n: float) -> int:
    """How often ln must be applied to bring n down to 1 or below."""
    return 1 + log_star(float(np.log(n))) if n > 1 else 0


def ilog(r: Ints | int, a: Floats | Ints | float) -> Floats:
    """ilog⁽⁰⁾(a) = a, and ilog⁽ʳ⁾(a) = max(ln ilog⁽ʳ⁻¹⁾(a), 1)."""
    value = np.asarray(a, float)
    for step in range(min(int(np.max(r)), 6)):
        value = np.where(step < np.asarray(r), np.maximum(np.log(np.maximum(value, 1)), 1), value)
    return value


@dataclass(frozen=True)
class AggressiveElimination(Elimination):
    """With m arms open and r stages left, pull each t_r = ⌈(2/D²)·(ilog⁽ʳ⁾(m) + ln(8k/δ))⌉ times.

    Rank by those fresh samples, keep k + ⌈m/ilog⁽ʳ⁻¹⁾(m)⌉, and halve δ. Once at most 2k are open, one stage is left.
    `gap` is D, a lower bound on the gap below the top; it defaults to the tolerance, or else to a tenth of the
    reward's range. `stages` defaults to log* N.
    """

    name, fresh_samples = "aggressive-elimination", True
    guarantee = "proved: right with the confidence asked for, if the true gap is at least `gap`"
    gap: float | None = None
    stages: int | None = None

    def check(self, problem: Problem) -> None:
        if self.gap is not None:
            require_between("gap", self.gap, 0)
        if self.stages is not None:
            require_whole("stages", self.stages)

    def stages_left(self, s: Situation) -> Ints:
        """r."""
        stage, planned = s.remembered("stage"), self.stages or log_star(s.problem.arms)
        few = (stage > 0) & ((self.fate(s) == OPEN).sum(axis=1) <= 2 * s.problem.top)
        return np.where(few, 1, np.maximum(planned - stage, 1))

    def quota(self, s: Situation) -> Floats:
        """t_r."""
        sigma = sub_gaussian(s.problem)
        require(sigma or not s.tally.weight.any(), f"{self.name} needs bounded rewards or a known noise_sd")
        width = 2 * (sigma or 0.5)
        gap = (self.gap or s.problem.tolerance or 0.1 * width) / width
        m, delta = (self.fate(s) == OPEN).sum(axis=1), s.problem.delta / 2.0 ** s.remembered("stage")
        return np.asarray(np.ceil(2 / gap**2 * (ilog(self.stages_left(s), m) + np.log(8 * s.problem.top / delta))))

    def survivors(self, s: Situation) -> Ints:
        m, r = (self.fate(s) == OPEN).sum(axis=1), self.stages_left(s)
        return np.where(r > 1, s.problem.top + np.ceil(m / np.maximum(ilog(r - 1, m), 1)), s.problem.top).astype(int)

    def decide(self, s: Situation, playing: Bools) -> bool:
        if (due := playing & (self.least(s, self.counted(s).weight) >= self.quota(s))).any():
            self.keep_best(s, due, self.survivors(s))
        return False

    def room(self, s: Situation) -> Ints:
        stage = self.counted(s)
        missing = np.ceil((self.quota(s)[:, None] - stage.weight) / s.problem.trials) * (self.fate(s) == OPEN)
        unasked = np.clip(missing - stage.pending, 0, s.room)
        return np.asarray(
            np.where(unasked.any(axis=1, keepdims=True), unasked, np.clip(missing, 0, s.room)).astype(int)
        )


@dataclass(frozen=True)
class PerturbedElimination(AggressiveElimination):
    """The same stages, but each is t_r sub-rounds that pull only the k open arms of highest perturbed index.

    It makes k·Σt_r pulls when the batch is k. It is not correct with any set confidence, because most arms may never
    be pulled, and it needs Σt_r rounds of feedback rather than log* N. Only a stopping rule certifies its answer.
    """

    name, guarantee = "perturbed-elimination", "heuristic: only a stopping rule certifies its answer"
    amplitude: float = 1.0

    def check(self, problem: Problem) -> None:
        super().check(problem)
        Perturbed(self.amplitude).check(problem)

    def decide(self, s: Situation, playing: Bools) -> bool:
        if (due := playing & (self.counted(s).weight.sum(axis=1) >= s.problem.top * self.quota(s))).any():
            self.keep_best(s, due, self.survivors(s), np.where(self.fate(s) == OPEN, observed(s.tally), -np.inf))
        return False

    def select(self, s: Situation) -> Ints:
        rng = s.rng
        return Perturbed(self.amplitude).select(replace(s, limit=Elimination.room(self, s), make_rng=lambda: rng))
