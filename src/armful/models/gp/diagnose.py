"""How well a fitted model predicts, and which columns it leans on."""

from dataclasses import replace
from typing import Any

import numpy as np

from armful.core.arrays import Floats, Ints
from armful.models.gp import solve
from armful.models.gp.belief import Fitted
from armful.models.gp.fit import FIT_ROWS, SHARED_ABOVE


def leave_one_out(fitted: Fitted) -> tuple[Ints, Floats, Floats, Floats]:
    """For up to 1,000 measured arms: the arms, their values, and the mean and sd predicted from the others.

    The residual of row i is α_i/(K⁻¹)_ii. Hyperparameters are not refitted, so this is a little optimistic.
    """
    posterior, rows = fitted.posterior, fitted.rows.sample(FIT_ROWS)
    solution = posterior.solution
    if len(rows) < len(fitted.rows) or solution.approximate:
        solution = solve.exact(posterior.kernel, posterior.points, rows)
    precision = np.square(solution.whitener).sum(axis=1)
    order = np.argsort(solution.reference)
    slot = order[np.searchsorted(solution.reference, rows.arms, sorter=order)]
    value = np.bincount(slot, rows.value / rows.spread) / np.bincount(slot, 1 / rows.spread)
    return solution.reference, value, value - solution.alpha / precision, precision**-0.5


def importance(fitted: Fitted, rng: np.random.Generator) -> dict[str, float]:
    """Each column's share of how much the estimates move when that column is shuffled among the arms."""
    posterior = fitted.posterior
    sample = posterior.points[rng.choice(len(posterior.points), min(len(posterior.points), 300), replace=False)]
    shuffled, numeric = sample[rng.permutation(len(sample))], sample.numeric.shape[1]

    def mixed(field: str, column: int) -> object:
        array = getattr(sample, field).copy()
        array[:, column] = getattr(shuffled, field)[:, column]
        return array

    changes: dict[str, dict[str, Any]] = {}
    if numeric > SHARED_ABOVE:
        changes[f"the {numeric:,} numeric columns"] = {"numeric": shuffled.numeric}
    else:
        changes |= {name: {"numeric": mixed("numeric", at)} for at, name in enumerate(sample.names[:numeric])}
    changes |= {name: {"codes": mixed("codes", at)} for at, name in enumerate(sample.names[numeric:])}
    if sample.fingerprints is not None:
        changes["the molecule"] = {"fingerprints": shuffled.fingerprints}
    cross, alpha = posterior.cross(), posterior.solution.alpha
    base = cross(sample) @ alpha
    moves = {
        name: float(np.mean((cross(replace(sample, **change)) @ alpha - base) ** 2)) for name, change in changes.items()
    }
    total = sum(moves.values()) or 1.0
    return {name: move / total for name, move in sorted(moves.items(), key=lambda item: -item[1])}
