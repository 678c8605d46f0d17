"""Seeding, and the random variates that the hot loops need faster than NumPy gives them."""

from enum import IntEnum
from math import ceil

import numpy as np

from armful.core.arrays import Array, Floats, Ints

_BLOCK = 10_000
"""Variates made at a time. Larger temporaries leave the cache, and cost a page fault for every use."""


class Stream(IntEnum):
    """Each use of randomness has its own stream, so that one use never shifts another."""

    POLICY = 0
    READING = 1
    MEANS = 2
    REWARD = 3
    DELAY = 4
    LOSS = 5
    SHARED = 6
    SEARCH = 7
    RUN = 8


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    """The generator for one stream at one position, such as a round."""
    return np.random.Generator(np.random.SFC64([seed, stream, *position]))


def scramble(keys: Array) -> Array:
    """SplitMix64's finaliser: a bijection of 64-bit keys whose outputs look independent."""
    bits = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def keyed_uniform(keys: Array, counter: Ints | int) -> Floats:
    """A uniform on (0, 1) that depends on the key and the counter alone, and not on the order of the calls."""
    bits = scramble(keys + np.asarray(counter).astype(np.uint64))
    return ((bits >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52


def beta(rng: np.random.Generator, a: Floats, b: Floats) -> Floats:
    """Beta(a, b) variates for a, b ≥ 1, as a ratio of gammas, in single precision while that resolves them."""
    if a.size < 512:
        return rng.beta(a, b)
    variates, shape = np.empty(a.size, np.float32), a.shape
    a, b, size = a.ravel(), b.ravel(), ceil(a.size / ceil(a.size / _BLOCK))
    for block in (slice(start, start + size) for start in range(0, a.size, size)):
        shapes = np.concatenate([a[block], b[block]], dtype=np.float32)
        if shapes.max() > 1e6:
            return rng.beta(a, b).reshape(shape)
        first, second = _gamma(rng, shapes).reshape(2, -1)
        second += first
        np.divide(first, second, out=variates[block])
    return variates.reshape(shape)


def _gamma(rng: np.random.Generator, shapes: Array) -> Array:
    """Marsaglia and Tsang's method on whole arrays; NumPy draws the few rejected entries again."""
    bits = rng.bit_generator.random_raw(len(shapes)).view(np.uint32)
    bits >>= 9
    uniform = bits.view(np.int32).astype(np.float32)
    uniform += 0.5
    uniform *= 2.0**-23
    radius, angle = uniform[: len(shapes)].reshape(2, -1)
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= 2 * np.pi
    normal = np.concatenate([np.cos(angle) * radius, np.sin(angle) * radius])
    d = shapes - np.float32(1 / 3)
    step = normal / np.sqrt(9 * d)
    root = step + 1
    variates = root * root * root * d
    # The log of the acceptance chance is 3d·(ln(1+s) − s + s²/2 − s³/3) ≥ −3d·s⁴/(4·min(1, 1+s)).
    test = uniform[len(shapes) :]
    step *= step
    step *= step
    step *= d
    doubtful = np.flatnonzero(0.75 * step >= (1 - test) * np.minimum(root, 1))
    s, scale = root[doubtful].astype(float) - 1, d[doubtful]
    log_chance = 3 * scale * (np.log(np.maximum(1 + s, 1e-300)) - s * (1 - s * (0.5 - s / 3)))
    rejected = doubtful[np.log(test[doubtful]) >= log_chance]
    variates[rejected] = rng.standard_gamma(shapes[rejected])
    return np.asarray(variates)
