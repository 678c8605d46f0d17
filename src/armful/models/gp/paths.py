"""Whole functions drawn from the prior, by random Fourier features."""

import numpy as np

from armful.core.arrays import Floats
from armful.core.points import Points
from armful.models.gp.kernel import Kernel

FEATURES = 1_024
_TABLE = 4_093  # Levels past this many share their random numbers with an earlier level.


class PriorPaths:
    """`count` functions Σ_f w_f·cos(phase_f(x)), whose covariance is the kernel on average over the phases.

    A category adds a normal phase per level, and a block a uniform one. For molecules, the Tanimoto kernel is
    ∫ x·x′·exp(−t(‖x‖² + ‖x′‖²)/2)·exp(−t‖x − x′‖²/2) dt, so each feature draws its own t, and gets an amplitude.
    """

    def __init__(self, kernel: Kernel, points: Points, rng: np.random.Generator, count: int) -> None:
        def normal(*shape: int) -> Floats:
            return rng.standard_normal(shape, np.float32)

        def angles(*shape: int) -> Floats:
            return rng.random(shape, np.float32) * np.float32(2 * np.pi)

        numeric = points.numeric.shape[1]
        scales = (kernel.shape.frequencies(rng, FEATURES) / kernel.lengthscales[:, None]).astype(np.float32)
        levels = np.minimum(points.codes.max(axis=0, initial=0) + 1, _TABLE)
        blocks = 1 if points.blocks is None else min(int(points.blocks.max()) + 1, _TABLE)
        self.frequencies = normal(numeric, FEATURES) * scales[:numeric]
        self.level_phases = [normal(size, FEATURES) * scale * 0.5**0.5 for size, scale in zip(levels, scales[numeric:])]
        self.block_phases = angles(blocks, FEATURES)
        if points.fingerprints is not None:
            bits = points.fingerprints.shape[1]
            self.rate = max(float(np.quantile(points.fingerprints[:2_000].power(2).sum(axis=1), 0.1)), 1.0)
            self.times = (rng.exponential(size=FEATURES) / self.rate).astype(np.float32)
            self.bit_phases, self.bit_amplitudes = normal(bits, FEATURES) * np.sqrt(self.times), normal(bits, FEATURES)
        self.weights = normal(FEATURES, count) * np.float32((2 * kernel.variance / FEATURES) ** 0.5)
        self.constants = normal(blocks, count) * np.float32(kernel.constant**0.5)
        effect = np.float32((kernel.additive / max(len(levels), 1)) ** 0.5)
        self.level_effects = [normal(min(size * blocks, _TABLE), count) * effect for size in levels]
        for at, rows in points.likeness.items():
            self.level_phases[at] = np.float32(rows) @ normal(rows.shape[1], FEATURES) * scales[numeric + at] * 0.5**0.5
            self.level_effects[at] = (np.float32(rows) @ normal(rows.shape[1], blocks * count)).reshape(
                -1, count
            ) * effect

    def _phases(self, points: Points) -> Floats:
        phases: Floats = points.numeric.astype(np.float32) @ self.frequencies
        phases += self.block_phases[0 if points.blocks is None else points.blocks % _TABLE]
        for table, codes in zip(self.level_phases, points.codes.T):
            phases += table[codes % _TABLE]
        if points.fingerprints is not None:
            phases += points.fingerprints @ self.bit_phases
        return phases

    def __call__(self, points: Points) -> Floats:
        """The functions' values, as (points, count)."""
        features = np.cos(self._phases(points))
        if points.fingerprints is not None:
            decay = np.exp(np.outer(self.rate - points.fingerprints.power(2).sum(axis=1), self.times / 2))
            features *= decay * (points.fingerprints @ self.bit_amplitudes) / self.rate**0.5
        blocks = 0 if points.blocks is None else points.blocks % _TABLE
        values: Floats = features @ self.weights + self.constants[blocks]
        for table, codes in zip(self.level_effects, points.codes.T):
            values += table[(codes * len(self.constants) + blocks) % len(table)]
        return values

    def own_value_and_gradient(self, points: Points, path: np.ndarray) -> tuple[Floats, Floats]:
        """At each point, the value of the function `path[point]` and its gradient by the numeric columns."""
        weights = self.weights.T[path]
        gradient = -(np.sin(self._phases(points)) * weights) @ self.frequencies.T
        return self(points)[np.arange(len(points)), path], gradient
