"""The report's pictures of the model: a map for two features, a curve for one, and otherwise each column's effect."""

import numpy as np
import polars as pl

from armful.campaign.estimates import predictions
from armful.campaign.study import Study
from armful.core.arrays import Ints
from armful.core.randomness import Stream, generator
from armful.reporting import Section, figures
from armful.reporting.figures import Curve, Figure
from armful.tables.arms import NUMBER, OTHER

_SIDE, _MARKS, _EFFECTS, _LEVELS = 60, 1_500, 6, 15


def model_section(study: Study, importance: dict[str, float], upcoming: pl.DataFrame) -> Section:
    """`upcoming` holds the arms that are pending, or that would be asked for next."""
    settings, names = study.ledger.settings, study.layout.points.names
    used = [name for name, kind in settings.kinds.items() if kind != OTHER and study.ledger.arms[name].n_unique() > 1]
    if len(used) <= 2 and all(settings.kinds[name] == NUMBER for name in used):
        text = "The model's estimate and the width of its interval, with the measured arms and the next ones."
        return Section("Map", text, (_map if len(used) == 2 else _line)(study, used, upcoming))
    shown = list(importance)[:20]
    plots = {"importance": figures.bars(shown, [importance[name] for name in shown], "share of the model's variation")}
    for at, name in enumerate([name for name in importance if name in names][:_EFFECTS]):
        plots[f"effect_{at + 1}"] = _effect(study, name)
    text = "How much each column matters, and the mean estimate when one column is set and the others stay as they are."
    return Section("Each column's effect", text, plots)


def _estimate(study: Study, base: Ints, **columns: np.ndarray | pl.Series) -> pl.DataFrame:
    """Estimates for copies of the arms `base`, with some columns replaced."""
    rows = study.ledger.arms[base].with_columns(pl.Series(name, values) for name, values in columns.items())
    return predictions(study, rows, np.full(len(base), -1))


def _axis(study: Study, name: str, count: int) -> np.ndarray:
    """Values of a numeric column: its own if they are few, and otherwise evenly spaced in the model's scale."""
    if study.layout.space is not None:
        return np.unique(study.layout.space.numeric[name].from_unit(np.linspace(0, 1, count)))
    distinct = study.ledger.arms[name].drop_nulls().unique().sort().to_numpy()
    return distinct if len(distinct) <= count else np.linspace(distinct[0], distinct[-1], count)


def _measured(study: Study) -> pl.DataFrame:
    arms = study.layout.order[study.counts() > 0]
    return study.ledger.arms[arms[:: len(arms) // _MARKS + 1]]


def _map(study: Study, names: list[str], upcoming: pl.DataFrame) -> dict[str, Figure]:
    (x, y), settings = (_axis(study, name, _SIDE) for name in names), study.ledger.settings
    grid = _estimate(
        study, np.zeros(len(x) * len(y), int), **{names[0]: np.tile(x, len(y)), names[1]: np.repeat(y, len(x))}
    )
    marks = {
        kind: (arms[names[0]], arms[names[1]], arms[settings.id])
        for kind, arms in (("measured", _measured(study)), ("next", upcoming.head(_MARKS)))
    }
    layers = {
        "estimate": (grid["estimate"], settings.outcome, "Viridis"),
        "uncertainty": (grid["upper"] - grid["lower"], "interval width", "Cividis"),
    }
    return {
        key: figures.field(x, y, values.to_numpy().reshape(len(y), -1), (names[0], names[1], title), marks, scale)
        for key, (values, title, scale) in layers.items()
    }


def _line(study: Study, names: list[str], upcoming: pl.DataFrame) -> dict[str, Figure]:
    (name,), settings = names, study.ledger.settings
    x = _axis(study, name, 200)
    grid = _estimate(study, np.zeros(len(x), int), **{name: x})
    means = (
        study.outcomes()
        .group_by("arm")
        .agg((pl.col("value") * pl.col("weight")).sum() / pl.col("weight").sum())
        .sort("arm")
    )
    means = means.gather_every(means.height // _MARKS + 1)
    lines = {
        "estimate": Curve(x, grid["estimate"], (grid["lower"], grid["upper"])),
        "measured": Curve(study.ledger.arms[name].gather(means["arm"]), means["value"], mode="markers"),
    }
    if len(ahead := upcoming[name].drop_nulls().head(_MARKS).to_numpy()):
        lines["next"] = Curve(ahead, np.interp(ahead, x, grid["estimate"].to_numpy()), mode="markers")
    return {"estimate": figures.curves(lines, name, settings.outcome)}


def _effect(study: Study, name: str) -> Figure:
    arms, settings = study.ledger.arms, study.ledger.settings
    base = generator(settings.seed, Stream.READING).choice(arms.height, min(arms.height, 60), replace=False)
    numeric = settings.kinds[name] == NUMBER
    values = (
        pl.Series(_axis(study, name, 20))
        if numeric
        else _measured(study)[name].unique(maintain_order=True).head(4 * _LEVELS)
    )
    estimates = _estimate(
        study, np.tile(base, len(values)), **{name: values.gather(np.repeat(np.arange(len(values)), len(base)))}
    )
    means = estimates["estimate"].to_numpy().reshape(len(values), -1).mean(axis=1)
    if numeric:
        return figures.curves({name: Curve(values, means)}, name, settings.outcome)
    order = np.argsort(-means if settings.maximize else means)[:_LEVELS]
    levels, means = values.gather(order).to_list(), means[order]
    return figures.intervals(levels, means, means, means, f"{settings.outcome} by {name}")
