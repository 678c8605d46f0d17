"""Running summaries of results: all that beliefs, policies and stopping rules ever see of them."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np

from armful.core.arrays import Array, Bools, Floats, Ints, ratio


class Results(NamedTuple):
    """Results as flat arrays of one length. A count is a rate, with its trials as the weight."""

    run: Ints
    arm: Ints
    round: Ints
    """The round in which the pull was issued."""
    value: Floats
    weight: Floats

    def where(self, keep: Bools | Ints | slice) -> "Results":
        """The chosen results."""
        return Results(self.run[keep], self.arm[keep], self.round[keep], self.value[keep], self.weight[keep])

    @staticmethod
    def joined(parts: "list[Results]") -> "Results":
        """Several sets of results as one."""
        whole, real = np.zeros(0, int), np.zeros(0)
        empty = Results(whole, whole, whole, real, real)
        return Results(*(np.concatenate(columns) for columns in zip(empty, *parts)))


@dataclass
class Tally:
    """Sufficient statistics per run and arm, each (R, N)."""

    results: Floats
    """How many results have come."""
    weight: Floats
    """Their total weight: n in the formulas."""
    total: Floats
    mean: Floats
    """The weighted mean; 0 before any result."""
    scatter: Floats
    """The weighted sum of squared deviations from the mean."""
    pending: Floats

    @classmethod
    def empty(cls, runs: int, arms: int) -> Self:
        """A tally of nothing."""
        return cls(*(np.zeros((runs, arms)) for _ in fields(cls)))

    def part(self, runs: slice | Ints | Bools = slice(None), arms: slice = slice(None)) -> "Tally":
        """Some of the runs, or of the arms."""
        return Tally(*(array[runs, arms] for array in vars(self).values()))

    def add(self, results: Results, discount: Floats | float = 1.0) -> None:
        """Fold results in, by the batch form of Welford's update. An arm may occur many times."""
        cells = results.run * self.mean.shape[1] + results.arm
        count, weight, total, mean, scatter, _ = (array.reshape(-1) for array in vars(self).values())
        weights = results.weight * discount
        seen, before = weight[cells] > 0, mean[cells]
        np.add.at(count, cells, discount)
        np.add.at(weight, cells, weights)
        np.add.at(total, cells, weights * results.value)
        mean[cells] = after = total[cells] / np.maximum(weight[cells], 1e-300)
        np.add.at(scatter, cells, weights * (results.value - np.where(seen, before, after)) * (results.value - after))

    def expect(self, runs: Ints, arms: Ints, change: float) -> None:
        """Change the count of pending pulls."""
        np.add.at(self.pending.reshape(-1), runs * self.mean.shape[1] + arms, change)

    def fade(self, factor: float) -> None:
        """Discount everything received so far."""
        for array in (self.results, self.weight, self.total, self.scatter):
            array *= factor

    def variances(self) -> tuple[Floats, Floats]:
        """Each arm's own estimate of the noise variance at unit weight, and its degrees of freedom."""
        freedom = np.maximum(self.results - 1, 0)
        return ratio(np.maximum(self.scatter, 0), freedom), freedom


@dataclass
class Evidence:
    """Everything known of the arms in R runs, kept up to date as pulls go out and results come back."""

    tally: Tally
    half_life: float | None = None
    clock: int = 0
    """The round from which ages are counted: that of the newest result."""
    log: list[Results] | None = None
    """Every result by itself; kept only for models that need to know its round."""
    stage: Tally | None = None
    """The results of pulls issued since `stage_start`; kept only for policies that rank on fresh samples."""
    stage_start: Ints = field(default_factory=lambda: np.zeros(1, int))

    def issue(self, runs: Ints, arms: Ints, rounds: Ints | int, change: float = 1.0) -> None:
        """Note pulls as pending; a change of -1 notes that they no longer are."""
        self.tally.expect(runs, arms, change)
        if self.stage is not None:
            fresh = rounds >= self.stage_start[runs]
            self.stage.expect(runs[fresh], arms[fresh], change)

    def receive(self, results: Results) -> None:
        """Take results in. Those without weight carry no information and are left out."""
        if not results.weight.all():
            results = results.where(results.weight > 0)
        if self.half_life is not None and len(results.run):
            newest = max(self.clock, int(results.round.max()))
            self.tally.fade(0.5 ** ((newest - self.clock) / self.half_life))
            self.clock = newest
        self.tally.add(results, self.discount(results.round))
        if self.log is not None:
            self.log.append(results)
        if self.stage is not None:
            self.stage.add(results.where(results.round >= self.stage_start[results.run]))

    def discount(self, rounds: Ints) -> Floats | float:
        """How much the results of these rounds still count."""
        return 1.0 if self.half_life is None else 0.5 ** ((self.clock - rounds) / self.half_life)

    def begin_stage(self, start: Array) -> None:
        """Empty the stage tally of the runs whose stage has a new first round."""
        if self.stage is not None:
            for array in vars(self.stage).values():
                array[start != self.stage_start] = 0
            self.stage_start = start.copy()
