"""A page that works offline. Every piece of text is escaped here or in `figures`, so users' text stays text."""

import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from importlib.resources import files
from typing import Any

import polars as pl

from armful.core.errors import require
from armful.reporting.figures import Figure
from armful.tables.text import cell_text
from armful.tables.write import replacing

_ROWS = 40
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"
_DRAW = """
for (const [id, figure] of Object.entries(JSON.parse(document.getElementById("figures").textContent))) {
  Plotly.newPlot(id, figure.data, figure.layout, {responsive: true, displayModeBar: false});
}"""


@dataclass(frozen=True)
class Section:
    """A heading with some words, figures by name, and a table."""

    heading: str
    text: str = ""
    figures: dict[str, Figure] = field(default_factory=dict)
    table: pl.DataFrame | None = None


@dataclass(frozen=True)
class Report:
    """A page. A notebook shows it in place."""

    title: str
    summary: list[str]
    """The answer, in plain words."""
    sections: list[Section] = field(repr=False)

    @property
    def _figures(self) -> dict[str, Figure]:
        return {name: figure for section in self.sections for name, figure in section.figures.items()}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's plots by name, as Plotly figures."""
        from plotly.graph_objects import Figure as PlotlyFigure

        return {name: PlotlyFigure(figure) for name, figure in self._figures.items()}

    @cached_property
    def html(self) -> str:
        """The whole page, with Plotly's script inside it."""
        from plotly.offline import get_plotlyjs

        data = json.dumps({f"figure-{name}": figure for name, figure in self._figures.items()}, allow_nan=False)
        data = data.replace("<", "\\u003c")
        return "\n".join(
            [
                '<!doctype html><html lang="en"><head><meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                f"<title>{escape(self.title)}</title>",
                f"<style>{files(__package__).joinpath('page.css').read_text()}</style></head><body>",
                f"<h1>{escape(self.title)}</h1>",
                f"<header>{''.join(f'<p>{escape(line)}</p>' for line in self.summary)}</header>",
                *map(_section, self.sections),
                f'<script id="figures" type="application/json">{data}</script>',
                f"<script>{get_plotlyjs()}</script><script>{_DRAW}</script></body></html>",
            ]
        )

    def saved(self, path: str | os.PathLike[str] | None) -> "Report":
        """Write the page to `path`, unless that is None."""
        if path is not None:
            require(os.fspath(path).lower().endswith((".html", ".htm")), f"a page's name must end in .html: {path}")
            with replacing(path) as temporary:
                temporary.write_text(self.html, encoding="utf-8")
        return self

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width:100%;height:900px;border:0"></iframe>'


def _section(section: Section) -> str:
    figures = "".join(f'<div class="figure" id="figure-{name}"></div>' for name in section.figures)
    table = "" if section.table is None else _table(section.table)
    words = f"<h2>{escape(section.heading)}</h2><p>{escape(section.text)}</p>"
    return f'<section>{words}<div class="figures">{figures}</div>{table}</section>'


def _table(frame: pl.DataFrame) -> str:
    kinds = [' class="number"' if dtype.is_numeric() else "" for dtype in frame.dtypes]

    def row(tag: str, cells: Any) -> str:
        return (
            "<tr>"
            + "".join(f"<{tag}{kind}>{escape(cell_text(cell))}</{tag}>" for kind, cell in zip(kinds, cells))
            + "</tr>"
        )

    body = "".join(row("td", cells) for cells in frame.head(_ROWS).iter_rows())
    more = f"<p>And {frame.height - _ROWS:,} more rows.</p>" if frame.height > _ROWS else ""
    return f'<div class="table"><table>{row("th", frame.columns)}{body}</table></div>{more}'
