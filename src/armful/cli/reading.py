"""The commands that look at a campaign, and change nothing."""

from typing import Any

import click

from armful.cli import options as o
from armful.cli.output import TERMINAL_ROWS, emit, for_people, print_json, say
from armful.core.errors import listed
from armful.core.progress import progress_bar


@click.command()
@o.campaign
@click.option("-n", "--limit", type=int, help=f"Rows to give (default: {TERMINAL_ROWS} on a terminal, otherwise all).")
@o.table_out
def best(campaign: str, limit: int | None, output: str | None, as_json: bool) -> None:
    """Rank the arms, with intervals and chances of being in the top.

    \b
    Example:
      armful best sites.armful -n 10
    """
    opened = o.opened(campaign, output)
    with progress_bar("Ranking"):
        table = opened.best(TERMINAL_ROWS if limit is None and for_people(output, as_json) else limit)
    emit(table.with_columns(table["p_top"].round(3)) if for_people(output, as_json) else table, output, as_json)


@click.command()
@o.campaign
@o.as_json
def status(campaign: str, as_json: bool) -> None:
    """Say whether the campaign is done, and why.

    \b
    Example:
      armful status sites.armful --json
    """
    from armful.tables.text import cell_text

    with progress_bar("Checking"):
        state = o.opened(campaign).status()
    if as_json:
        print_json(state.to_json())
        return
    lines = {
        "Done" if state.done else "Not done": state.reason,
        "Goal": f"{state.goal}, by {state.policy}",
        "Results": f"{state.results:,} in, {state.pending:,} pending, {state.failed:,} failed",
    }
    sets = {"Answer" if state.certified else "Best guess": state.answer, "Surely in": state.surely_in}
    for name, ids in (sets | {"Still open": state.still_open, "Surely out": state.surely_out}).items():
        if ids:
            lines[name] = listed(map(cell_text, ids), 12)
    if state.rounds_to_go:
        lines["Rounds to go"] = f"about {state.rounds_to_go:,}"
    if state.held_out and state.columns:
        lines["Held out"] = f"r² {state.held_out['r2']:.2f}, {state.held_out['coverage']:.0%} inside their intervals"
        lines["Columns"] = listed(f"{cell_text(name)} {share:.0%}" for name, share in state.columns.items())
    for name, text in [*lines.items(), *(("Note", note) for note in state.notes)]:
        click.echo(f"{name + ':':<14}{text}")


@click.command()
@o.campaign
@click.option("-o", "--output", type=click.Path(dir_okay=False), required=True, help="The HTML file.")
def report(campaign: str, output: str) -> None:
    """Write one HTML page that works offline.

    \b
    Example:
      armful report sites.armful -o sites.html
    """
    with progress_bar("Drawing"):
        o.opened(campaign).report(output)
    say(f"Wrote {output}.")


@click.command()
@o.campaign
@click.argument("table", type=click.Path())
@o.combined(o.table_out, o.file)
def predict(campaign: str, table: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Estimate the outcome of any rows that have the features.

    \b
    Example:
      armful predict sites.armful other_sites.csv -o estimates.csv
    """
    opened = o.opened(campaign, output)
    with progress_bar("Predicting"):
        estimates = opened.predict(o.take_file(table, options))
    emit(estimates, output, as_json)
    say(*opened.notes)


@click.command()
@o.campaign
@click.option("--floor", type=float, default=0.0, help="The least share that an arm gets.")
@o.table_out
def shares(campaign: str, floor: float, output: str | None, as_json: bool) -> None:
    """Give traffic shares: each arm's chance of being the best.

    \b
    Example:
      armful shares ads.armful --floor 0.01 --json
    """
    emit(o.opened(campaign, output).shares(floor), output, as_json)


@click.command()
@o.combined(o.campaign, o.table_out)
def pending(campaign: str, output: str | None, as_json: bool) -> None:
    """List all pending pulls, as a sheet to fill in.

    \b
    Example:
      armful pending sites.armful -o waiting.csv
    """
    emit(o.opened(campaign, output, sheet=True).pending(), output, as_json)


@click.command()
@o.campaign
@click.argument("ids", nargs=-1)
@click.option("--current", is_flag=True, help="One row for each pull, as it now stands.")
@o.table_out
def history(campaign: str, ids: tuple[str, ...], current: bool, output: str | None, as_json: bool) -> None:
    """List everything ever recorded, or that of some arms.

    \b
    Example:
      armful history sites.armful s17
    """
    opened = o.opened(campaign, output)
    emit((opened.pulls if current else opened.history)(ids or None), output, as_json)


COMMANDS = [best, status, report, predict, shares, pending, history]
