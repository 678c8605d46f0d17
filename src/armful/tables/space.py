"""Search spaces of real, log-scaled, integer and categorical parameters."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armful.core.arrays import Floats
from armful.core.errors import InputError, listed, require, require_between
from armful.core.points import Points
from armful.tables.arms import CATEGORY, NUMBER


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, searched on a log scale if `log`."""

    low: float
    high: float
    log: bool = False

    def check(self, name: str) -> None:
        require_between(f"the low end of {name}", self.low, 0 if self.log else -np.inf)
        require_between(f"the high end of {name}", self.high, self.low)

    def _ends(self) -> Floats:
        return np.array([self.low, self.high], float)

    def to_unit(self, values: Floats) -> Floats:
        ends, values = (np.log(x) if self.log else x for x in (self._ends(), values))
        return np.asarray((values - ends[0]) / (ends[1] - ends[0]))

    def from_unit(self, unit: Floats) -> Any:
        low, high = self._ends()
        return np.clip(low * (high / low) ** unit if self.log else low + (high - low) * unit, self.low, self.high)


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    def check(self, name: str) -> None:
        super().check(name)
        require(all(isinstance(end, Integral) for end in (self.low, self.high)), f"the ends of {name} must be whole")

    def _ends(self) -> Floats:
        return np.array([self.low - 0.5, self.high + 0.5])

    def from_unit(self, unit: Floats) -> Any:
        return np.round(super().from_unit(unit)).astype(int)


@dataclass(frozen=True)
class Categorical:
    """One of some choices, which have no order."""

    choices: Sequence[Any]

    @property
    def labels(self) -> list[str]:
        """The choices as they are written in tables."""
        return [str(getattr(choice, "__name__", choice)) for choice in self.choices]

    def check(self, name: str) -> None:
        require(len(set(self.labels)) == len(self.labels) > 0, f"{name} needs choices that all read differently")


class Space:
    """Named parameters. A pair of floats is a `Real`, a pair of ints an `Integer`, and a list a `Categorical`."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        require(isinstance(parameters, Mapping) and parameters, "a space is a dict with at least one parameter")
        self.parameters = {str(name): _parameter(name, spec) for name, spec in parameters.items()}
        for name, parameter in self.parameters.items():
            parameter.check(name)
        self.numeric = {name: p for name, p in self.parameters.items() if isinstance(p, Real)}
        self.categorical = {name: p for name, p in self.parameters.items() if isinstance(p, Categorical)}

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Space":
        """A space with one table per parameter: `low`, `high`, and `log` or `integer`; or else `choices`."""
        try:
            return cls(tomllib.loads(Path(path).read_text("utf-8-sig")))
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error

    def to_json(self) -> dict[str, Any]:
        """A plain form that `Space` takes again, with choices as their labels."""
        return {
            name: {"choices": p.labels}
            if isinstance(p, Categorical)
            else {"low": p.low, "high": p.high, "log": p.log, "integer": isinstance(p, Integer)}
            for name, p in self.parameters.items()
        }

    @property
    def kinds(self) -> dict[str, str]:
        return {name: NUMBER if name in self.numeric else CATEGORY for name in self.parameters}

    def points(self, numeric: Floats, codes: np.ndarray) -> Points:
        """Points at these unit coordinates and level numbers."""
        spans = tuple(float(p.high - p.low) for p in self.numeric.values())
        return Points(numeric, codes, names=(*self.numeric, *self.categorical), spans=spans)

    def at(self, unit: Floats) -> Points:
        """The points at coordinates in [0, 1): the numeric parameters, then the categorical ones."""
        numeric, levels = len(self.numeric), [len(p.choices) for p in self.categorical.values()]
        return self.points(self.snapped(unit[:, :numeric]), (unit[:, numeric:] * levels).astype(int))

    def sample(self, rng: np.random.Generator, count: int) -> pl.DataFrame:
        """Random rows."""
        return self.rows(self.at(rng.random((count, len(self.parameters)))))

    def __call__(self, frame: pl.DataFrame) -> Points:
        """Rows as points."""
        numeric = [p.to_unit(frame[name].cast(pl.Float64).to_numpy()) for name, p in self.numeric.items()]
        codes = [frame[name].cast(pl.Enum(p.labels)).to_physical().to_numpy() for name, p in self.categorical.items()]
        return self.points(
            np.array(numeric, float).reshape(len(numeric), frame.height).T.copy(),
            np.array(codes, int).reshape(len(codes), frame.height).T.copy(),
        )

    def snapped(self, numeric: Floats) -> Floats:
        """Unit coordinates with those of integers moved onto whole numbers."""
        numeric = numeric.copy()
        for at, p in enumerate(self.numeric.values()):
            if isinstance(p, Integer):
                numeric[:, at] = p.to_unit(p.from_unit(numeric[:, at]))
        return numeric

    def rows(self, points: Points) -> pl.DataFrame:
        """Points as rows, in the user's units."""
        columns = {name: p.from_unit(unit) for (name, p), unit in zip(self.numeric.items(), points.numeric.T)}
        for (name, choice), codes in zip(self.categorical.items(), points.codes.T):
            columns[name] = pl.Series(choice.labels).gather(codes)
        return pl.DataFrame(columns).select(list(self.parameters))

    def keywords(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row as arguments for the user's function, with the choices themselves in place of their labels."""
        return {
            name: p.choices[p.labels.index(row[name])]
            if isinstance(p, Categorical)
            else (int if isinstance(p, Integer) else float)(row[name])
            for name, p in self.parameters.items()
        }


def _parameter(name: str, spec: Any) -> Real | Categorical:
    if isinstance(spec, Real | Categorical):
        return spec
    if isinstance(spec, list):
        return Categorical(spec)
    if isinstance(spec, tuple) and (len(spec) == 2 or spec[2:] == ("log",)):
        return (Integer if all(isinstance(end, Integral) for end in spec[:2]) else Real)(
            spec[0], spec[1], len(spec) > 2
        )
    if isinstance(spec, Mapping) and set(spec) == {"choices"} and isinstance(spec["choices"], list):
        return Categorical(spec["choices"])
    if isinstance(spec, Mapping) and {"low", "high"} <= set(spec) <= {"low", "high", "log", "integer"}:
        switches = [spec.get(key, False) for key in ("log", "integer")]
        require(all(isinstance(each, bool) for each in switches), f"log and integer of {name} must be true or false")
        return (Integer if spec.get("integer") else Real)(spec["low"], spec["high"], bool(spec.get("log")))
    given = listed(spec) if isinstance(spec, Mapping) else repr(spec)
    raise InputError(f"the parameter {name} needs low and high (and perhaps log or integer), or choices; not {given}")
