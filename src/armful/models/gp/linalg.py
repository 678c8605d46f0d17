"""Cholesky factors, straight from LAPACK."""

import numpy as np
import scipy

from armful.core.arrays import Floats


def cholesky(matrix: Floats) -> Floats:
    """The lower factor. A matrix that rounding has made indefinite gets the least jitter that mends it."""
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True)
    jitter = 1e-12 * max(float(matrix.diagonal().max(initial=0)), 1e-200)
    for _ in range(12):
        if not failed:
            return np.asarray(factor)
        factor, failed = scipy.linalg.lapack.dpotrf(matrix + jitter * np.eye(len(matrix)), lower=True)
        jitter *= 10
    raise np.linalg.LinAlgError("a covariance matrix is not positive definite")


def whitener(factor: Floats) -> Floats:
    """The upper triangular W = L⁻ᵀ, for which W·Wᵀ is the matrix's inverse."""
    return np.asarray(scipy.linalg.lapack.dtrtri(factor, lower=True)[0].T) if len(factor) else factor


def inverse(factor: Floats) -> Floats:
    """The inverse of L·Lᵀ."""
    half = scipy.linalg.lapack.dpotri(factor, lower=True)[0]
    full: Floats = np.add(half, half.T, order="C")
    full.flat[:: len(full) + 1] /= 2
    return full


def solve(factor: Floats, values: Floats) -> Floats:
    """(L·Lᵀ)⁻¹·values."""
    return np.asarray(scipy.linalg.lapack.dpotrs(factor, values, lower=True)[0])


def times_upper(left: Floats, upper: Floats) -> Floats:
    """`left @ upper`, skipping most of the zeros."""
    size = len(upper)
    if size < 256 or len(left) < 32:
        return left @ upper
    result = np.empty_like(left)
    edges = np.linspace(0, size, 2 + size // 192).astype(int)
    for start, end in zip(edges, edges[1:]):  # noqa: RUF007
        np.matmul(left[:, :end], upper[:end, start:end], out=result[:, start:end])
    return result
