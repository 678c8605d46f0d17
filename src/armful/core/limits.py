"""The stated limits. Input past one is refused at once."""

from armful.core.errors import InputError

LIMITS = {
    "arms": 5_000_000,
    "columns": 5_000,
    "cells": 250_000_000,
    "results": 20_000_000,
    "characters in a cell": 32_767,
    "bytes in a file": 4_000_000_000,
    "pulls in a batch": 1_000_000,
    "rounds in a simulation": 10_000_000,
    "runs in a simulation": 1_000_000,
    "arms drawn from a Gaussian process": 10_000,
    "measured arms with correlated noise": 2_500,
}


def check_limit(what: str, count: int, place: str = "") -> None:
    """Refuse `count` of `what` if that is past its limit."""
    if count > LIMITS[what]:
        raise InputError(f"{place}{': ' if place else ''}{count:,} {what} is past the limit of {LIMITS[what]:,}")
