"""`demo`: a drilling campaign on a generated field."""

from pathlib import Path

import click

from armful.cli.output import say, show
from armful.core.errors import InputError

_BATCH, _ROUNDS, _TOP = 8, 12, 30


@click.command()
@click.option(
    "--keep",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Keep the field, the campaign and a report there.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed makes another field.")
def demo(keep: str | None, seed: int) -> None:
    """Run a drilling campaign on a made-up field.

    \b
    Example:
      armful demo --keep demo
    """
    from armful.campaign import Campaign
    from armful.simulation.field import drilling_field
    from armful.tables.write import write

    field, folder = drilling_field(seed=seed), Path(keep or ".")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {folder}: {error.strerror}") from error
    path, richest = folder / "demo.armful" if keep else None, set(field.top_k(_TOP, by="grade")["site"])
    campaign = Campaign.create(
        path, field, id="site", maximize="grade", batch=_BATCH, top=_TOP, rounds=_ROUNDS, seed=seed
    )
    click.echo(
        f"This field is not real: armful generated its {field.height:,} sites and their grades.\n"
        f"The campaign drills {_BATCH} sites a round for {_ROUNDS} rounds, and sees only the grades that it drills.\n"
    )
    rows, drilled = [], field.clear()
    for round in range(1, _ROUNDS + 1):
        results = campaign.ask().drop("grade").join(field.select("site", "grade"), on="site")
        campaign.tell(results)
        drilled = drilled.vstack(results.select(field.columns))
        rows.append((round, drilled.height, drilled["grade"].max(), len(richest & set(drilled["site"]))))
    show(["round", "drilled", "best grade", f"of the richest {_TOP}"], rows, [True] * 4)
    click.echo(
        f"\nIt found {rows[-1][-1]} of the {_TOP} richest sites; "
        f"random drilling finds {_TOP * drilled.height / field.height:.1f} on average.\n"
        f"The field's best grade is {field['grade'].max()!s}. The campaign's own ranking:\n"
    )
    best = campaign.best(5)
    show(best.columns, best.iter_rows(), [dtype.is_numeric() for dtype in best.dtypes])
    if keep:
        write(field, folder / "demo_field.csv")
        campaign.report(folder / "demo.html")
        say(f"\nWrote demo_field.csv, demo.armful and demo.html to {folder}.")
