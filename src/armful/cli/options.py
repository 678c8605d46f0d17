"""Options that several commands share, and their translation into the library's keywords."""

import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from armful.cli.output import say
from armful.core.errors import InputError, require

if TYPE_CHECKING:
    from armful.campaign import Campaign
    from armful.tables.read import File

Decorator = Callable[[Any], Any]
option = click.option


def combined(*decorators: Decorator) -> Decorator:
    """Several options as one, in the order given."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def names(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[str] | None:
    """A list with commas between its items."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def numbers(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | None:
    """A list of numbers."""
    return None if text is None else [float(click.FLOAT(word, parameter, ctx) or 0) for word in text.split(",")]


def _single(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    require(len(values) < 2, "a campaign has one outcome; two are not supported, so combine them into one score first")
    return values[0] if values else None


def _no_context(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    require(value is None, "contexts are not supported: an arm has one mean; run a campaign per context")


campaign = click.argument("campaign", type=click.Path())
as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
output = option(
    "-o", "--output", type=click.Path(dir_okay=False), help="Write a .csv, .tsv, .xlsx, .parquet or .json file."
)
table_out = combined(output, as_json)
file = combined(
    option("--encoding", help="The text's encoding, if it is not UTF-8, such as cp1252."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file leaves it in doubt."),
    option("--sheet", help="The sheet of a workbook."),
)
goal = option("--goal", type=click.Choice(["find", "identify", "earn"]), help="What counts: see the manual.")
problem = combined(
    option("--batch", type=int, metavar="K", help="Pulls in a round (default 1)."),
    option("--top", type=int, metavar="k", help="How many best arms are sought."),
    option("--repeats", type=int, help="How often one arm may stand in a batch (default 1)."),
    option("--confidence", type=float, help="Of the stop and the intervals (default 0.95)."),
    option("--tolerance", type=float, help="A difference too small to matter, so that ties end (default 0)."),
)
tuning = combined(
    option("--stop", metavar="RULE", help="The stopping rule for identify (default: the proved one that fits)."),
    option("--half-life", type=float, metavar="ROUNDS", help="Let old results fade, for rewards that drift."),
    option("--group-cap", type=int, help="The most picks from one group in a batch."),
)
seed = option("--seed", type=int, help="All randomness comes from it (default 0).")
bounds = option("--bounds", callback=numbers, metavar="LOW,HIGH", help="The range that every result lies in.")
noise_sd = option("--noise-sd", type=float, help="The known sd of a result.")
policy = option("--policy", metavar="NAME[:KEY=VALUE,...]", help="See armful policies (default: chosen for the goal).")
policies = option("--policy", multiple=True, metavar="NAME[:KEY=VALUE,...]", help="Give it again to compare several.")
gp = combined(
    option(
        "--kernel",
        type=click.Choice(["auto", "matern52", "matern32", "matern12", "rbf", "exponential"]),
        help="Default auto: matern52, or in a space perhaps rbf.",
    ),
    option("--alpha", type=float, help="The exponential kernel's power, up to 2."),
    option("--lengthscale", metavar="L | COL=L,...", help="Fix the length scales, in the columns' units."),
    option("--variance", type=float, help="Fix the kernel's variance."),
    option("--mean", type=float, help="Fix the prior mean."),
    option("--round-sd", metavar="SD | fit", help="An effect that a round's results share, as on a plate."),
    option(
        "--noise-covariance",
        type=click.Path(),
        metavar="FILE",
        help="A matrix of numbers with commas, in the arms' order.",
    ),
    option("--per-group/--no-per-group", default=None, help="Give each group a Gaussian process of its own."),
    option("--transform", type=click.Choice(["auto", "none"]), help="Whether find may transform the outcomes."),
    option("--inducing", type=int, help="Approximate the model with this many inducing points."),
)
columns = combined(
    option("--id", metavar="COL", help="The column that names the arms."),
    option("--features", callback=names, metavar="A,B", help="The feature columns (default: all others)."),
    option("--independent", is_flag=True, help="Use no features."),
    option("--categorical", callback=names, metavar="A,B", help="Columns of numbers that are really categories."),
    option("--smiles", metavar="COL", help="A column of molecules."),
    option("--group", metavar="COL", help="The column of each arm's group."),
    option("--maximize", multiple=True, callback=_single, metavar="COL", help="The outcome, if larger is better."),
    option("--minimize", multiple=True, callback=_single, metavar="COL", help="The outcome, if smaller is better."),
    option("--trials", metavar="COL", help="The column of trials; the outcome then counts successes."),
    option("--stderr", metavar="COL", help="The column of each result's standard error."),
    option("--reward", type=click.Choice(["bernoulli", "gaussian"]), help="Default: as the results show."),
    bounds,
    option("--context", hidden=True, expose_value=False, callback=_no_context),
    noise_sd,
)
workers = combined(
    option("--workers", type=int, default=0, help="Processes to use (default: every core, once that pays)."),
    option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is there."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None}


def opened(path: str, output: str | None = None, sheet: bool = False) -> "Campaign":
    """The campaign at a path, with its notes left to the command, which will write a table to `output`."""
    from armful.campaign import Campaign

    result = Campaign.open(path)
    result.logs_notes, result.pandas = False, False
    _guard_results(result, output, sheet)
    return result


def _guard_results(campaign: "Campaign", output: str | None, sheet: bool) -> None:
    """Refuse to write where that cannot be done, or over results not yet told.

    A `sheet` to fill in is not written over a file that `tell` refuses either, since that may be one with a slip in it.
    """
    from armful.tables.write import check_target, replacing

    if output is None:
        return
    check_target(output)
    if not Path(output).is_file() or not Path(output).stat().st_size or output.lower().endswith(".json"):
        return
    try:
        receipt = campaign.tell(output, dry_run=True)
    except InputError as error:
        require(not sheet, f"{output} would be written over, but was never told ({error}); choose another name")
        return
    untold = receipt.stored + receipt.failed
    require(not untold, f"{output} holds results that are not stored yet; tell it first, or choose another name")
    if sheet and _holds_more(campaign, Path(output)):
        names = (Path(output).with_stem(f"{Path(output).stem}.{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        with replacing(kept) as temporary:
            shutil.copyfile(output, temporary)
        say(f"{output} has columns or sheets of your own, so a copy is kept as {kept}.")


def _holds_more(campaign: "Campaign", path: Path) -> bool:
    from armful.tables.read import read
    from armful.tables.workbook import Workbook

    ours = ["pull", campaign.settings.id, *campaign.settings.kinds, *campaign.settings.result_columns]
    sheet = read(path, ours)
    several = path.suffix.lower() == ".xlsx" and len(Workbook(path.read_bytes()).names) > 1
    return several or bool(set(sheet.frame.columns) - set(map(sheet.find, ours)))


def take_file(path: str, options: dict[str, Any]) -> "File":
    """The file with its options, which are taken out of `options`."""
    from armful.tables.read import File

    return File(path, **given({name: options.pop(name) for name in ("encoding", "decimal", "sheet")}))


def take_gp(options: dict[str, Any]) -> dict[str, Any]:
    """The Gaussian process's settings, which are taken out of `options`."""
    from dataclasses import fields

    import numpy as np

    from armful.models.options import GP

    chosen = given({field.name: options.pop(field.name) for field in fields(GP)})
    for name, text in chosen.items():
        try:
            if name == "lengthscale" and "=" in text:
                chosen[name] = {
                    key.strip(): float(value) for key, value in (item.rsplit("=", 1) for item in text.split(","))
                }
            elif name in ("lengthscale", "round_sd") and text != "fit":
                chosen[name] = float(text)
            elif name == "noise_covariance":
                chosen[name] = np.loadtxt(text, delimiter=",", ndmin=2, encoding="utf-8-sig")
        except (ValueError, OSError) as error:
            raise InputError(f"--{name.replace('_', '-')} {text}: {error}") from error
    return chosen


def creation(options: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `Campaign.create`."""
    if options.pop("independent"):
        require(
            options["features"] is None and options["smiles"] is None, "--independent takes no --features or --smiles"
        )
        options["features"] = []
    model = take_gp(options)
    return given(options) | {"gp": model}


def executor(options: dict[str, Any]) -> Any:
    """Where to run, taken out of `options`."""
    processes, scheduler = options.pop("workers"), options.pop("scheduler")
    return scheduler or processes
