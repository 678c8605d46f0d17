"""Data goes to standard output: a table on a terminal, and otherwise CSV or JSON. Notes go to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import Any

import click

from armful.core.errors import counted

TERMINAL_ROWS = 20


def say(*lines: str) -> None:
    """Notes for the user."""
    for line in lines:
        click.echo(line, err=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, allow_nan=False))


def for_people(output: str | None = None, as_json: bool = False) -> bool:
    """Whether the data is going to a terminal."""
    return sys.stdout.isatty() and not output and not as_json


def emit(frame: Any, output: str | None = None, as_json: bool = False) -> None:
    """A table, to a file or to standard output."""
    from armful.tables.write import csv_text, write

    if output:
        write(frame, output)
        say(f"Wrote {counted(len(frame), 'row')} to {output}.")
    if as_json:
        click.echo(frame.write_json())
    elif for_people(output):
        show(frame.columns, frame.iter_rows(), [dtype.is_numeric() for dtype in frame.dtypes])
    elif not output:
        click.echo(csv_text(frame).encode(), nl=False)


def show(
    header: Iterable[str], rows: Iterable[Iterable[Any]], numeric: Iterable[bool] | None = None, err: bool = False
) -> None:
    """A table for people. Cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from armful.tables.text import cell_text

    names = list(header)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, right in zip(names, numeric or [False] * len(names)):
        table.add_column(Text(cell_text(name)), justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell_text(cell)) for cell in row))
    stream = sys.stderr if err else sys.stdout
    Console(file=stream, width=None if stream.isatty() else 160).print(table)
