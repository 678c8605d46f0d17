"""Plotly figures as plain data. Plotly reads tags in text, so every label goes through `label`."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from armful.core.arrays import Floats
from armful.tables.text import cell_text

Figure = dict[str, Any]
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7b3294")
_GRID = "#e2e6ec"


class Curve(NamedTuple):
    """A line, with the ends of a band around it if it has one."""

    x: Any
    y: Any
    band: tuple[Any, Any] | None = None
    mode: str = "lines"
    dashed: bool = False


def label(value: Any, longest: int = 60) -> str:
    """Any value as text that Plotly shows as it is."""
    text = cell_text(value)
    return escape(text if len(text) <= longest else text[: longest - 1] + "…", quote=False)


def _plain(values: Iterable[Any]) -> list[Any]:
    """Numbers as JSON takes them, with None for those that are not finite."""
    return [value if isfinite(value) else None for value in np.asarray(values, float).tolist()]


def _figure(data: list[Figure], x: str, y: str, height: int = 360, **changes: Any) -> Figure:
    def axis(title: str) -> Figure:
        return {"title": {"text": label(title)}, "gridcolor": _GRID, "zeroline": False, "automargin": True}

    layout: Figure = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1c2430"},
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "xaxis": axis(x),
        "yaxis": axis(y),
    }
    for name, change in changes.items():
        layout[name] = layout[name] | change if name in layout else change
    return {"data": data, "layout": layout}


def curves(lines: Mapping[str, Curve], x: str, y: str, log_x: bool = False, log_y: bool = False) -> Figure:
    """Lines or points, one colour for each name."""
    data: list[Figure] = []
    for at, (name, line) in enumerate(lines.items()):
        colour, xs = COLOURS[at % len(COLOURS)], _plain(line.x)
        common = {"type": "scatter", "name": label(name), "legendgroup": str(at)}
        if line.band is not None:
            outline = {"x": xs + xs[::-1], "y": _plain(line.band[0]) + _plain(line.band[1])[::-1], "mode": "none"}
            data.append(
                common
                | outline
                | {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "hoverinfo": "skip", "showlegend": False}
            )
        style = {
            "line": {"color": colour, "dash": "dash" if line.dashed else "solid"},
            "marker": {"color": colour, "size": 6},
        }
        data.append(common | style | {"x": xs, "y": _plain(line.y), "mode": line.mode if len(xs) > 1 else "markers"})
    logarithmic = {"type": "log", "tickformat": "~g"}
    few_whole = all(set(trace["x"]) <= set(range(9)) for trace in data)
    xaxis: Figure = logarithmic | {"dtick": 1} if log_x else {"dtick": 1} if few_whole else {}
    return _figure(data, x, y, xaxis=xaxis, yaxis=logarithmic if log_y else {})


def _rows(names: Sequence[Any]) -> Figure:
    """An axis with one row for each name, from the top down. Rows go by position, so two names may read the same."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name, 24) for name in names]}
    return ticks | {"range": [len(names) - 0.5, -0.5], "showgrid": False}


def intervals(names: Sequence[Any], middle: Floats, low: Floats, high: Floats, x: str, leading: int = 0) -> Figure:
    """A point with its interval for each name. The first `leading` stand out."""
    texts = [f"{label(name)}: {label(m)} ({label(a)} to {label(b)})" for name, m, a, b in zip(names, middle, low, high)]
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": _plain(middle),
        "y": list(range(len(names))),
        "error_x": {"array": _plain(high - middle), "arrayminus": _plain(middle - low), "color": "#9aa5b4", "width": 0},
        "marker": {"size": 9, "color": [COLOURS[at < leading] for at in range(len(names))]},
        "hovertext": texts,
        "hoverinfo": "text",
    }
    return _figure([trace], x, "", 90 + 24 * len(names), yaxis=_rows(names))


def bars(names: Sequence[Any], values: Any, x: str) -> Figure:
    """A horizontal bar for each name."""
    texts = [f"{label(name)}: {label(value)}" for name, value in zip(names, values)]
    trace: Figure = {"type": "bar", "orientation": "h", "x": _plain(values), "y": list(range(len(names)))}
    trace |= {"marker": {"color": COLOURS[0]}, "hovertext": texts, "hoverinfo": "text"}
    return _figure([trace], x, "", 90 + 24 * len(names), yaxis=_rows(names))


def _points(name: str, x: Any, y: Any, texts: Sequence[Any], **marker: Any) -> Figure:
    hover = [f"{label(text)}<br>({label(a)}, {label(b)})" for text, a, b in zip(texts, x, y)]
    trace = {"type": "scatter", "mode": "markers", "name": name, "x": _plain(x), "y": _plain(y)}
    return trace | {"marker": marker, "hovertext": hover, "hoverinfo": "text"}


def agreement(names: Sequence[Any], predicted: Floats, observed: Floats, what: str) -> Figure:
    """Predictions against results, around the line on which they are equal."""
    ends = _plain([min(predicted.min(), observed.min()), max(predicted.max(), observed.max())])
    equal = {
        "type": "scatter",
        "mode": "lines",
        "x": ends,
        "y": ends,
        "line": {"color": "#9aa5b4"},
        "hoverinfo": "skip",
    }
    dots = _points("arms", predicted, observed, names, color=COLOURS[0], opacity=0.7, size=7)
    return _figure([equal, dots], f"{what}, predicted from the other arms", f"{what}, measured", showlegend=False)


def field(
    x: Floats, y: Floats, z: Floats, titles: tuple[str, str, str], marks: Mapping[str, tuple[Any, Any, Any]], scale: str
) -> Figure:
    """A map of z on the grid of x and y. `marks` holds the x, y and names of the `measured` and the `next` arms."""
    heat = {
        "type": "heatmap",
        "x": _plain(x),
        "y": _plain(y),
        "z": [_plain(row) for row in z],
        "colorscale": scale,
        "colorbar": {"title": {"text": label(titles[2], 30), "side": "right"}, "thickness": 12},
        "hoverinfo": "x+y+z",
    }
    styles: dict[str, Figure] = {
        "measured": {"color": "white", "size": 6, "line": {"color": "#1c2430", "width": 1}},
        "next": {"color": COLOURS[1], "size": 10, "symbol": "diamond", "line": {"color": "white", "width": 1}},
    }
    dots = [_points(name, *mark, **styles[name]) for name, mark in marks.items() if len(mark[0])]
    return _figure(
        [heat, *dots], *titles[:2], 420, showlegend=True, xaxis={"showgrid": False}, yaxis={"showgrid": False}
    )
