"""The error for bad input, and helpers that word it."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the place; nothing was stored."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)


def require_whole(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(whole and value >= least, f"{name} must be a whole number of at least {least}, not {value!r}")


def require_between(name: str, value: Any, low: float, high: float = float("inf"), *, closed: bool = False) -> None:
    """Refuse anything but a number strictly between the limits; `closed` also admits `low`."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else float("nan")
    wanted = f"{'at least' if closed else 'above'} {low:g}" + (f" and below {high:g}" if high < float("inf") else "")
    require(low < number < high or (closed and number == low), f"{name} must be a number {wanted}, not {value!r}")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices, and list them."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word most like this one."""
    matches = get_close_matches(word[:200], list(known), n=1, cutoff=0.0)
    return matches[0] if matches else None


def listed(items: Iterable[object], most: int = 8) -> str:
    """A short list for a message: `a, b and 3 more`."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """`1 arm`, `2 arms`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
