"""Timing and printing."""

import time

import numpy as np


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def mean_se(values, digits=3):
    values = np.asarray(values, float)
    return f"{values.mean():,.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:,.{digits}f}"


def seconds(work, repeats=1):
    """The median time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def chosen(named, only):
    return {name: each for name, each in named.items() if only is None or name in only}
