"""The commands that correct a campaign, change its arms or settings, or move it."""

from typing import Any

import click

from armful.cli import options as o
from armful.cli.live import results, store
from armful.cli.output import say
from armful.core.errors import counted, require


@click.command()
@results
def amend(campaign: str, file: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Correct stored results; the old values stay in the history.

    \b
    Example:
      armful amend sites.armful corrected.csv
    """
    store(o.opened(campaign).amend, file, dry_run, as_json, "Amended", options)


@click.command()
@o.campaign
@click.argument("pulls", type=int, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Cancel every pending pull.")
def cancel(campaign: str, pulls: tuple[int, ...], everything: bool) -> None:
    """Cancel pending pulls, which frees their arms.

    \b
    Example:
      armful cancel sites.armful 17 18
    """
    require(bool(pulls) != everything, "name the pulls to cancel, or give --all")
    say(f"Cancelled {counted(o.opened(campaign).cancel(pulls or None), 'pull')}.")


@click.command()
@o.campaign
@click.argument("pulls", type=int, nargs=-1, required=True)
def withdraw(campaign: str, pulls: tuple[int, ...]) -> None:
    """Take the results of some pulls out of every estimate.

    \b
    Example:
      armful withdraw sites.armful 12
    """
    say(f"Withdrew {counted(o.opened(campaign).withdraw(pulls), 'result')}.")


@click.command()
@o.campaign
def undo(campaign: str) -> None:
    """Undo the last tell that is still in force.

    \b
    Example:
      armful undo sites.armful
    """
    say(f"Undid the last tell and its amendments: {counted(o.opened(campaign).undo(), 'result')}.")


@click.command()
@o.campaign
@click.argument("table", type=click.Path())
@o.file
def add(campaign: str, table: str, **options: Any) -> None:
    """Add the arms of a table that are not there yet.

    \b
    Example:
      armful add sites.armful more_sites.csv
    """
    say(f"Added {counted(o.opened(campaign).add_arms(o.take_file(table, options)), 'arm')}.")


some_arms = o.combined(
    o.campaign,
    click.argument("ids", nargs=-1),
    click.option("--file", type=click.Path(), help="A table of ids."),
    o.file,
)


def _named(ids: tuple[str, ...], file: str | None, options: dict[str, Any]) -> Any:
    require(bool(ids) != bool(file), "name the arms, or give --file")
    return o.take_file(file, options) if file else ids


@click.command()
@some_arms
def retire(campaign: str, ids: tuple[str, ...], file: str | None, **options: Any) -> None:
    """Never propose or rank some arms again; their results count.

    \b
    Example:
      armful retire sites.armful s17 s40
    """
    say(f"Retired {counted(o.opened(campaign).retire(_named(ids, file, options)), 'arm')}, with any pending pulls.")


@click.command()
@some_arms
def restore(campaign: str, ids: tuple[str, ...], file: str | None, **options: Any) -> None:
    """Make retired arms candidates again.

    \b
    Example:
      armful restore sites.armful s17
    """
    say(f"Restored {counted(o.opened(campaign).restore(_named(ids, file, options)), 'arm')}.")


@click.command()
@o.combined(o.campaign, o.goal, o.problem)
@click.option("--rounds", type=int, help="The planned rounds, those already played included.")
@o.combined(o.policy, o.noise_sd, o.bounds, o.tuning, o.gp)
@click.option(
    "--unset", callback=o.names, metavar="A,B", help="Settings to put back to their defaults, such as policy or gp."
)
def configure(campaign: str, unset: list[str] | None, **options: Any) -> None:
    """Change settings midway; every result stays. With none, list them.

    \b
    Example:
      armful configure sites.armful --batch 12 --policy gp-thompson
    """
    from dataclasses import asdict

    from armful.campaign.settings import CHANGEABLE, Settings
    from armful.cli.output import print_json

    opened, model = o.opened(campaign), o.take_gp(options)
    defaults = Settings("id", "outcome", True)
    changes = {key: getattr(defaults, key, None) for key in (name.replace("-", "_") for name in unset or ())}
    changes |= o.given(options) | ({"gp": asdict(changes.get("gp") or opened.settings.gp) | model} if model else {})
    if changes:
        opened.configure(**changes)
        say(f"Changed {', '.join(changes)}.")
    else:
        print_json({name: value for name, value in opened.settings.to_json().items() if name in CHANGEABLE})


@click.command()
@o.campaign
@click.argument("folder", type=click.Path(file_okay=False))
def export(campaign: str, folder: str) -> None:
    """Write the whole campaign as plain CSV and JSON files.

    \b
    Example:
      armful export sites.armful sites_export
    """
    o.opened(campaign).export(folder)
    say(f"Wrote campaign.json, arms.csv and pulls.csv to {folder}.")


@click.command()
@o.campaign
@click.argument("folder", type=click.Path())
def rebuild(campaign: str, folder: str) -> None:
    """Make a campaign from the files that export wrote.

    \b
    Example:
      armful rebuild copy.armful sites_export
    """
    from armful.campaign import Campaign

    Campaign.rebuild(campaign, folder)
    say(f"Created {campaign}.")


COMMANDS = [amend, cancel, withdraw, undo, add, retire, restore, configure, export, rebuild]
