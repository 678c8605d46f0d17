"""`init`, `ask` and `tell`."""

from typing import Any

import click

from armful.cli import options as o
from armful.cli.output import emit, say, show
from armful.core.errors import counted
from armful.core.progress import progress_bar

_COLUMNS_SHOWN = 40


@click.command()
@o.campaign
@click.argument("table", type=click.Path())
@o.combined(o.columns, o.goal, o.problem)
@click.option("--rounds", type=int, help="The planned rounds. Knowing them makes the picks better.")
@o.combined(o.policy, o.seed, o.tuning, o.gp, o.file)
def init(campaign: str, table: str, **options: Any) -> None:
    """Start a campaign from a table of arms, or a TOML search space.

    \b
    Example:
      armful init sites.armful sites.csv --id site --features x,y --maximize grade \\
        --goal find --batch 8 --top 10 --rounds 12
    """
    from armful.campaign import Campaign

    with progress_bar("Reading the arms"):
        created = Campaign.create(campaign, o.take_file(table, options), **o.creation(options))
        columns, state = created.columns(), created.status()
    if columns:
        show(["column", "read as", ""], [column.values() for column in columns[:_COLUMNS_SHOWN]], err=True)
    if len(columns) > _COLUMNS_SHOWN:
        say(f"... and {len(columns) - _COLUMNS_SHOWN:,} more columns.")
    arms = "a search space" if created.settings.space else counted(state.arms, "arm")
    say(f"Created {campaign}: {arms}, goal {state.goal}, policy {state.policy}.", *state.notes)


@click.command()
@o.campaign
@o.table_out
@click.option("--more", is_flag=True, help="Issue a further batch, aware of what is pending.")
@click.option("--size", type=int, help="The size of this one batch.")
@click.option("--available", type=click.Path(), metavar="FILE", help="A table of the ids that may be picked today.")
@o.file
def ask(
    campaign: str,
    output: str | None,
    as_json: bool,
    more: bool,
    size: int | None,
    available: str | None,
    **options: Any,
) -> None:
    """Get the next batch, as a sheet to fill in.

    While none of a batch's results is in, the same batch is given again.

    \b
    Example:
      armful ask sites.armful -o batch.xlsx
    """
    opened = o.opened(campaign, output, sheet=True)
    with progress_bar("Choosing"):
        batch = opened.ask(more=more, size=size, available=o.take_file(available, options) if available else None)
    emit(batch, output, as_json)
    say(*opened.notes)


def store(action: Any, file: str, dry_run: bool, as_json: bool, verb: str, options: dict[str, Any]) -> None:
    """Run `tell` or `amend`, and say what came of it."""
    receipt = action(o.take_file(file, options), dry_run=dry_run, **options)
    if dry_run or as_json:
        emit(receipt.changes, None, as_json)
    say(f"Would store: {receipt}. Nothing was changed." if dry_run else f"{verb}: {receipt}.", *receipt.notes)


results = o.combined(
    o.campaign,
    click.argument("file", type=click.Path()),
    click.option("--dry-run", is_flag=True, help="Show what would change, and store nothing."),
    o.as_json,
    o.file,
)


@click.command()
@results
@click.option("--new", is_flag=True, help="Rows without a pull number are all new, even if they equal earlier ones.")
def tell(campaign: str, file: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Store results: all of a file's rows, or none.

    A blank stays pending; "failed" or "n/a" is a failure; "impossible" also retires the arm. Telling a file twice
    counts nothing twice.

    \b
    Example:
      armful tell sites.armful batch.xlsx
    """
    store(o.opened(campaign).tell, file, dry_run, as_json, "Stored", options)


COMMANDS = [init, ask, tell]
