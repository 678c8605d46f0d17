"""A campaign's settings, and the map between the user's outcomes and rewards, for which larger is better."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np

from armful.core.arrays import Floats, ratio
from armful.core.errors import InputError, listed, nearest, require, require_between, require_choice
from armful.models.options import GP
from armful.policies import POLICIES, Policy, describe
from armful.tables.sheet import folded

RESERVED = ("pull", "estimate", "lower", "upper", "p_top", "n", "share")
CHANGEABLE = ["batch", "top", "repeats", "rounds", "policy", "stop", "confidence", "tolerance", "half_life"]
CHANGEABLE += ["noise_sd", "bounds", "group_cap", "gp", "goal"]


@dataclass(frozen=True)
class Settings:
    """Everything that `Campaign.create` was told, in the user's own units."""

    id: str
    outcome: str
    maximize: bool
    goal: str = "find"
    batch: int = 1
    top: int = 1
    repeats: int = 1
    rounds: int | None = None
    seed: int = 0
    policy: str | None = None
    stop: str | None = None
    confidence: float = 0.95
    tolerance: float = 0.0
    trials: str | None = None
    stderr: str | None = None
    reward: str | None = None
    noise_sd: float | None = None
    bounds: tuple[float, float] | None = None
    group: str | None = None
    group_cap: int | None = None
    half_life: float | None = None
    gp: GP = field(default_factory=GP)
    kinds: dict[str, str] = field(default_factory=dict)
    """The kind of each of the arms' columns."""
    space: dict[str, Any] | None = None
    pandas: bool = False

    def changed(self, **options: Any) -> "Settings":
        """These settings with others in place, checked as far as that can be done without the arms."""
        known = [each.name for each in fields(self)]
        require("context" not in options, "contexts are not supported: an arm has one mean; run a campaign per context")
        for name in options:
            require(name in known, f"there is no option {name!r}; the nearest is {nearest(name, known)!r}")
        options = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
        if isinstance(policy := options.get("policy"), Policy):
            require(POLICIES.get(policy.name) is type(policy), f"add {policy.name} to armful.policies.POLICIES first")
            options["policy"] = describe(policy)
        if "gp" in options:
            for name in options["gp"] if isinstance(options["gp"], dict) else ():
                require_choice("a setting of gp", name, [each.name for each in fields(GP)])
            options["gp"] = GP(**options["gp"]) if isinstance(options["gp"], dict) else options["gp"] or GP()
        if options.get("bounds") is not None:
            require(np.shape(options["bounds"]) == (2,), f"bounds is a pair (low, high), not {options['bounds']!r}")
            require_between("the low bound", options["bounds"][0], -np.inf)
            require_between("the high bound", options["bounds"][1], options["bounds"][0])
            options["bounds"] = tuple(map(float, options["bounds"]))
        settings = replace(self, **options)
        settings._check()
        return settings

    def _check(self) -> None:
        require(isinstance(self.gp, GP), f"gp must be an armful.GP, not {self.gp!r}")
        for name in ("id", "trials", "stderr", "group"):
            value = getattr(self, name)
            require(value is None or (isinstance(value, str) and value.strip()), f"{name} must be a column's name")
        noise = [name for name in ("trials", "stderr", "noise_sd") if getattr(self, name) is not None]
        require(len(noise) < 2, f"{listed(noise)} each say how noisy a result is; give only one")
        require(not self.trials or self.reward in (None, "bernoulli"), "with trials, the reward is bernoulli")
        require(not self.bounds or not (self.trials or self.reward == "bernoulli"), "rates need no bounds")
        require(self.reward != "bernoulli" or noise in ([], ["trials"]), "a bernoulli reward has no stderr or noise_sd")
        named = [folded(name) for name in ("pull", self.id, *self.result_columns)]
        require(len(set(named)) == len(named), "pull, the id, the outcome, trials and stderr need different names")
        require(self.id not in RESERVED, f"the id column cannot be called {self.id!r}, which armful's tables use")
        require("pull" not in map(folded, self.kinds), "the arms have a column called 'pull', which batches use")

    @property
    def result_columns(self) -> list[str]:
        """The columns that are filled in for a result."""
        return [name for name in (self.outcome, self.trials, self.stderr) if name]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        return cls(stored["id"], stored["outcome"], stored["maximize"]).changed(**stored)

    def flip(self, values: Any, bernoulli: bool) -> Any:
        """Outcomes as rewards, or rewards as outcomes: the map is its own inverse."""
        return values if self.maximize else float(bernoulli) - values

    def rewards(self, value: Floats, extra: Floats, bernoulli: bool, unit_sd: float | None) -> tuple[Floats, Floats]:
        """Rewards and weights. A result with the standard error `unit_sd` has weight 1."""
        if self.trials:
            return self.flip(ratio(value, extra), True), extra
        return self.flip(value, bernoulli), (unit_sd / extra) ** 2 if self.stderr and unit_sd else np.ones(len(value))


def direction(maximize: Any, minimize: Any) -> tuple[str, bool]:
    """The outcome's name, and whether larger is better."""
    given = [name for name in (maximize, minimize) if name is not None]
    require(given, "say which column holds the outcome, with maximize or minimize")
    if len(given) > 1 or not isinstance(given[0], str):
        raise InputError("a campaign has one outcome; two are not supported, so combine them into one score first")
    require(given[0].strip(), "the outcome column needs a name")
    return given[0].strip(), maximize is not None
