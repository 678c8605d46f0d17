"""A progress bar on standard error. It shows only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""


@contextmanager
def progress_bar(label: str, shown: bool | None = None) -> Iterator[Progress]:
    """A function that moves the bar; until it is first called, the bar only pulses."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=shown is None, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
