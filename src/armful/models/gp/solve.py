"""Conditioning a kernel on rows, exactly or through inducing points. Both give the same form of posterior:

    mean(x) = keep·k(x)·α + shift        cov(x, x′) = keep·keep′·(κ(x, x′) − k(x)·W·Wᵀ·k(x′)) + [x = x′]·own

where k(x) is κ between x and the reference arms, plus `link` at x's own place among them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.core.limits import check_limit
from armful.core.parallel import each_chunk
from armful.core.points import Points
from armful.core.ranking import highest
from armful.models.gp import linalg
from armful.models.gp.kernel import Cross, Kernel
from armful.models.gp.rows import Rows, fold_rounds

EXACT_UP_TO = 3_000
INDUCING = 2_000


@dataclass(frozen=True)
class Solution:
    """The pieces of the posterior. `own`, `keep` and `shift` have an entry for every arm."""

    reference: Ints
    alpha: Floats
    whitener: Floats
    """Upper triangular, so its leading block conditions on the first reference arms alone."""
    link: Floats
    own: Floats
    keep: Floats
    shift: Floats
    information: float
    correction: Callable[[Floats, np.random.Generator], Floats]
    """Turns prior draws at the reference arms, (m, count), into what pathwise sampling adds to α."""
    approximate: bool = False


def gram(kernel: Kernel, points: Points) -> Floats:
    """κ between all pairs of points."""
    cross, matrix = Cross(kernel, points), np.empty((len(points), len(points)))

    def fill(chunk: slice) -> None:
        matrix[chunk] = cross(points[chunk])

    each_chunk(fill, len(points), 100_000 // max(len(points), 1))
    return matrix


def exact(kernel: Kernel, points: Points, rows: Rows) -> Solution:
    """The exact posterior: α = (G + Λ)⁻¹·y."""
    own = np.full(len(points), kernel.nugget)
    own[rows.arms] = kernel.nugget + rows.own
    if rows.rounds is None or not len(rows):
        arms, value, root = rows.arms, rows.value, np.sqrt(kernel.noise * rows.spread)
        matrix, log_root = gram(kernel, points[arms]), np.log(root + 1e-150).sum()
        matrix.flat[:: len(arms) + 1] += root**2
    else:
        check_limit("measured arms with correlated noise", len(np.unique(rows.arms)))
        arms, precision, moment = fold_rounds(rows, kernel.noise, kernel.shared)
        root = linalg.whitener(linalg.cholesky(precision))
        noise, log_root = root @ root.T, np.log(root.diagonal()).sum()
        value, matrix = noise @ moment, gram(kernel, points[arms]) + noise
    matrix.flat[:: len(arms) + 1] += own[arms]
    factor = linalg.cholesky(matrix)
    whitener = linalg.whitener(factor)

    def correction(prior: Floats, rng: np.random.Generator) -> Floats:
        normal = rng.standard_normal(prior.shape)
        return np.asarray(
            -whitener @ (whitener.T @ (prior + (root[:, None] * normal if root.ndim == 1 else root @ normal)))
        )

    information = float(np.log(factor.diagonal()).sum() - log_root)
    ones, zeros = np.broadcast_to(1.0, len(points)), np.broadcast_to(0.0, len(points))
    return Solution(arms, whitener @ (value @ whitener), whitener, own[arms], own, ones, zeros, information, correction)


def inducing(kernel: Kernel, points: Points, rows: Rows, count: int) -> Solution:
    """An approximate posterior through `count` measured arms (FITC; Snelson and Ghahramani, 2006).

    A third of them are the arms with the best results, and the rest a fair sample. What they cannot explain of a
    row counts as its noise. Given the smooth part, each measured arm is still pulled toward its own results.
    """
    chosen = np.zeros(len(rows), bool)
    chosen[highest(rows.value - np.sqrt(kernel.noise * rows.spread), max(count // 3, 1))] = True
    chosen[np.flatnonzero(~chosen)[: count - chosen.sum()]] = True
    reference, jitter = rows.arms[chosen], 1e-4 * kernel.variance
    cross = Cross(kernel, points[reference])
    basis = linalg.whitener(linalg.cholesky(gram(kernel, points[reference]) + jitter * np.eye(count)))
    private, noise = kernel.nugget + rows.own, kernel.noise * rows.spread
    precision, moment = np.eye(count), np.zeros(count)
    for start in range(0, len(rows), 8_192):
        block = np.arange(start, min(start + 8_192, len(rows)))
        parts: dict[int, tuple[Floats, Floats]] = {}

        def add(chunk: slice, block: Ints = block, parts: dict[int, tuple[Floats, Floats]] = parts) -> None:
            at = block[chunk]
            features = linalg.times_upper(cross(points[rows.arms[at]]), basis)
            unexplained = np.maximum(kernel.diagonal - np.einsum("ij,ij->i", features, features), jitter)
            scale = (unexplained + private[at] + noise[at]) ** -0.5
            features *= scale[:, None]
            parts[chunk.start] = features.T @ features, (rows.value[at] * scale) @ features

        each_chunk(add, len(block), 2_048)
        for _, (square, product) in sorted(parts.items()):
            precision += square
            moment += product
    factor = linalg.cholesky(precision)
    root = linalg.whitener(factor)
    explained = np.eye(count) - root @ root.T
    whitener = basis @ linalg.cholesky(explained[::-1, ::-1])[::-1, ::-1]

    own, keep, shift = np.full(len(points), kernel.nugget), np.ones(len(points)), np.zeros(len(points))
    trust = private / (private + noise)
    own[rows.arms], keep[rows.arms], shift[rows.arms] = private * (1 - trust), 1 - trust, trust * rows.value

    def correction(prior: Floats, rng: np.random.Generator) -> Floats:
        prior = prior + jitter**0.5 * rng.standard_normal(prior.shape)
        return np.asarray(basis @ (root @ rng.standard_normal(prior.shape) - basis.T @ prior))

    alpha, information = basis @ linalg.solve(factor, moment), float(np.log(factor.diagonal()).sum())
    return Solution(reference, alpha, whitener, np.zeros(count), own, keep, shift, information, correction, True)
