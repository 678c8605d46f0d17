"""The rungs of successive halving, shared by the bandit policy and by Hyperband."""

from math import ceil


def rungs(arms: int, keep: int = 1, eta: int = 2, *, round_up: bool = True) -> list[int]:
    """How many arms stand on each rung as they are cut by `eta` each time, down to `keep`."""
    sizes = [arms]
    while sizes[-1] > keep:
        sizes.append(max(keep, ceil(sizes[-1] / eta) if round_up else sizes[-1] // eta))
    return sizes
