"""How correlation falls with scaled distance r. Every method takes r², and may overwrite it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from armful.core.arrays import Floats


class Shape(Protocol):
    """A stationary correlation function."""

    @property
    def smooth(self) -> bool:
        """Whether the slope in r² is bounded, so that rounding in r² stays small in the value."""
        ...

    def value(self, r2: Floats) -> Floats: ...

    def value_and_slope(self, r2: Floats) -> tuple[Floats, Floats]:
        """The value, and its derivative by r²."""
        ...

    def frequencies(self, rng: np.random.Generator, count: int) -> Floats:
        """Scales s such that s·N(0, I) has the spectral law, in any dimension."""
        ...


@dataclass(frozen=True)
class PoweredExponential:
    """exp(−rate·r^α), for 0 < α ≤ 2. The RBF is α = 2 with rate ½, and Matérn ½ is α = 1."""

    alpha: float
    rate: float = 1.0

    @property
    def smooth(self) -> bool:
        return self.alpha == 2

    def value(self, r2: Floats) -> Floats:
        if not self.smooth:
            r2 **= self.alpha / 2
        r2 *= -self.rate
        np.maximum(r2, _FLOOR, out=r2)
        return np.exp(r2, out=r2)

    def value_and_slope(self, r2: Floats) -> tuple[Floats, Floats]:
        inner = 1.0 if self.smooth else np.where(r2 > 0, np.maximum(r2, 1e-100) ** (self.alpha / 2 - 1), 0)
        value = self.value(r2)
        return value, value * (-self.rate * self.alpha / 2 * inner)

    def frequencies(self, rng: np.random.Generator, count: int) -> Floats:
        """exp(−t^a) is the Laplace transform of a positive stable law, drawn by Kanter's formula."""
        a, stable = self.alpha / 2, np.ones(count)
        if not self.smooth:
            u, e = rng.uniform(0, np.pi, count), rng.exponential(size=count)
            stable = np.sin(a * u) / np.sin(u) ** (1 / a) * (np.sin((1 - a) * u) / e) ** ((1 - a) / a)
        return np.asarray(np.minimum(np.sqrt(2 * stable * self.rate ** (1 / a)), 1e4))


@dataclass(frozen=True)
class Matern:
    """With s = √(2ν)·r: (1 + s)·e^−s for 2ν = 3, and (1 + s + s²/3)·e^−s for 2ν = 5."""

    twice_nu: int
    smooth = True

    def _parts(self, r2: Floats) -> tuple[Floats, Floats, Floats]:
        r2 *= self.twice_nu
        np.minimum(r2, _FLOOR**2, out=r2)
        linear = np.sqrt(r2)
        decay = np.negative(linear)
        np.exp(decay, out=decay)
        linear += 1
        r2 *= (self.twice_nu == 5) / 3
        r2 += linear
        r2 *= decay
        return r2, linear, decay

    def value(self, r2: Floats) -> Floats:
        return self._parts(r2)[0]

    def value_and_slope(self, r2: Floats) -> tuple[Floats, Floats]:
        value, linear, slope = self._parts(r2)
        if self.twice_nu == 5:
            slope *= linear
        slope *= -5 / 6 if self.twice_nu == 5 else -1.5
        return value, slope

    def frequencies(self, rng: np.random.Generator, count: int) -> Floats:
        return np.sqrt(self.twice_nu / rng.chisquare(self.twice_nu, count))


# Correlations stop at e^-36, below rounding error. Smaller ones breed subnormal numbers, which are slow.
_FLOOR = -36.0

SHAPES: dict[str, Shape] = {
    "auto": Matern(5),
    "matern52": Matern(5),
    "matern32": Matern(3),
    "matern12": PoweredExponential(1.0),
    "rbf": PoweredExponential(2.0, 0.5),
}
