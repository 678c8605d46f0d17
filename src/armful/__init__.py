"""Batched bandits: each round pick K of N arms, to find the best, identify the top k, or earn along the way.

Names are loaded on first use, so that importing the package, as `armful --help` does, loads no numerical library.
For the same reason the modules say `import scipy`, which loads `scipy.special` and the like only once they are used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from armful.campaign import Campaign as Campaign
    from armful.campaign import Receipt as Receipt
    from armful.campaign import Status as Status
    from armful.core.errors import InputError as InputError
    from armful.models.options import GP as GP
    from armful.search import Result as Result
    from armful.search import hyperband as hyperband
    from armful.search import optimize as optimize
    from armful.search import successive_halving as successive_halving
    from armful.simulation import Environment as Environment
    from armful.simulation import plan as plan
    from armful.simulation import replay as replay
    from armful.simulation import simulate as simulate
    from armful.tables.read import File as File
    from armful.tables.space import Categorical as Categorical
    from armful.tables.space import Integer as Integer
    from armful.tables.space import Real as Real
    from armful.tables.space import Space as Space

_HOMES = {
    "campaign": ("Campaign", "Receipt", "Status"),
    "core.errors": ("InputError",),
    "models.options": ("GP",),
    "search": ("Result", "hyperband", "optimize", "successive_halving"),
    "simulation": ("Environment", "plan", "replay", "simulate"),
    "tables.read": ("File",),
    "tables.space": ("Categorical", "Integer", "Real", "Space"),
}
__all__ = [name for names in _HOMES.values() for name in names]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"armful.{home}"), name)
    raise AttributeError(f"module 'armful' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
