"""The commands that try things out on known or made-up arms."""

from dataclasses import asdict
from typing import Any

import click

from armful.cli import options as o
from armful.cli.demo import demo
from armful.cli.output import emit, for_people, print_json, say, show
from armful.core.errors import counted, require
from armful.core.progress import progress_bar

outcome = o.combined(
    click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False),
        help="A page (.html), or the table by round (.csv, .xlsx, ...).",
    ),
    o.as_json,
    o.seed,
    o.workers,
)
lateness = o.combined(
    click.option("--delay", type=float, help="The mean number of rounds by which results are late."),
    click.option("--loss", type=float, help="The chance that a result never comes."),
)


def present(run: Any, output: str | None, as_json: bool, by_round: bool = False) -> None:
    """Run a simulation under a progress bar, and give its results."""
    from armful.tables.text import with_errors
    from armful.tables.write import check_target, write

    page = output is not None and output.lower().endswith((".html", ".htm"))
    if output:
        check_target(output, any_ending=page)
    with progress_bar("Simulating") as advance:
        result = run(advance)
    table = result.curves if by_round else result.summary
    if as_json:
        print_json(result.to_json())
    else:
        emit(with_errors(table) if for_people() else table)
    if result.lower_bound:
        say(f"In the limit, no policy's regret grows slower than {result.lower_bound:.4g}·ln(rounds).")
    if output:
        result.report(output) if page else write(result.curves, output)
    say(*result.notes, *([f"Wrote {output}."] if output else []))


@click.command()
@click.argument("table", type=click.Path())
@o.combined(o.columns, o.goal, o.problem)
@click.option("--rounds", type=int, required=True, help="Rounds in a campaign.")
@click.option("--runs", type=int, help="Campaigns to play (default 20).")
@o.policies
@click.option("--pull-trials", type=int, help="For rates: the trials in one pull (default 1).")
@click.option("--noise", type=float, metavar="SD", help="Add Gaussian noise to the results.")
@click.option("--replicates", callback=o.names, metavar="A,B", help="Columns of real replicates to draw results from.")
@o.combined(lateness, outcome, o.tuning, o.gp, o.file)
def replay(table: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Play campaigns on a table of known outcomes, beside random picks.

    \b
    Example:
      armful replay field.csv --id site --maximize grade --goal find --batch 8 --top 20 \\
        --rounds 10 --runs 20 -o replay.html
    """
    import armful

    file, executor = o.take_file(table, options), o.executor(options)
    keywords = o.creation(options)
    by_round = keywords.get("goal", "find") == "find"
    present(
        lambda advance: armful.replay(file, executor=executor, progress=advance, **keywords), output, as_json, by_round
    )


@click.command()
@click.option("--means", callback=o.numbers, metavar="A,B,...", help="The arms' true means.")
@click.option("--table", type=click.Path(), help="Or a table with the means in --column.")
@click.option("--column", metavar="COL", help="The table's column of means.")
@click.option("--gp-arms", type=int, metavar="N", help="Or N arms on [0, 1], with means drawn from a Gaussian process.")
@click.option(
    "--lengthscale", type=float, default=0.15, help="r in that process's kernel, exp(-(d/r)^alpha) (default 0.15)."
)
@click.option("--alpha", type=float, default=2.0, help="Its power (default 2).")
@click.option(
    "--reward",
    type=click.Choice(["bernoulli", "gaussian"]),
    help="Default gaussian; bernoulli with --trials and no --sd.",
)
@click.option("--sd", type=float, help="The sd of Gaussian noise (default 1).")
@click.option("--trials", type=int, help="The trials in one pull (default 1).")
@click.option("--round-sd", type=float, help="The sd of noise that a round's results share.")
@click.option("--groups", callback=o.names, metavar="A,A,B,...", help="Each arm's group.")
@click.option("--hide-horizon", is_flag=True, help="Do not tell the policies the rounds.")
@click.option("--hide-sd", is_flag=True, help="Do not tell the policies the sd.")
@o.combined(o.policies, o.goal, o.problem)
@click.option("--rounds", type=int, required=True, help="Rounds in a run; for identify, the most.")
@click.option("--runs", type=int, help="Runs of each policy (default 100).")
@o.combined(lateness, outcome, o.tuning, o.file)
def simulate(output: str | None, as_json: bool, policy: tuple[str, ...], **options: Any) -> None:
    """Compare policies on simulated arms, on common random numbers.

    \b
    Example:
      armful simulate --means 0.7,0.6,0.5 --reward bernoulli --policy ucb --policy thompson \\
        --batch 1 --rounds 1000 --runs 200 -o regret.html
    """
    import armful

    environment, executor = _environment(options), o.executor(options)
    known = {"horizon_known": not options.pop("hide_horizon"), "sd_known": not options.pop("hide_sd")}
    keywords: dict[str, Any] = o.given(options) | known | {"executor": executor}
    present(lambda advance: armful.simulate(environment, policy, progress=advance, **keywords), output, as_json)


def _environment(options: dict[str, Any]) -> Any:
    from dataclasses import replace

    from armful.simulation.environment import STUDY_KERNEL, Environment
    from armful.simulation.replaying import known_values
    from armful.tables.read import read

    means, table, column, arms = (options.pop(name) for name in ("means", "table", "column", "gp_arms"))
    require([means, table, arms].count(None) == 2, "give the arms with one of --means, --table and --gp-arms")
    require((table is None) == (column is None), "--table and --column go together")
    kernel = replace(STUDY_KERNEL, lengthscale=options.pop("lengthscale"), alpha=options.pop("alpha"))
    noise = o.given(
        {name: options.pop(name) for name in ("reward", "sd", "trials", "round_sd", "groups", "delay", "loss")}
    )
    if "trials" in noise and "sd" not in noise and arms is None:
        noise.setdefault("reward", "bernoulli")
    file = o.take_file(table, options)
    if arms is not None:
        return Environment.drawn(arms, kernel, min(options["runs"] or 100, 10_000), options["seed"] or 0, **noise)
    return Environment(means or known_values(read(file, [column]), column), **noise)


@click.command()
@click.option("--arms", type=int, required=True, metavar="N", help="The number of arms.")
@click.option("--gap", type=float, required=True, help="By how much the top arms lead the rest.")
@click.option("--rate", type=float, help="For successes and failures: the other arms' rate.")
@click.option("--trials", type=int, help="The trials in one pull (default 1).")
@click.option("--sd", type=float, help="For measurements: the sd of a result.")
@o.combined(o.problem, o.seed, o.as_json)
def plan(as_json: bool, **options: Any) -> None:
    """Forecast the pulls and rounds that identifying the top k will take.

    \b
    Example:
      armful plan --arms 20 --top 3 --gap 0.005 --rate 0.02 --trials 2000 --batch 10
    """
    import armful

    result = armful.plan(**o.given(options))
    if as_json:
        print_json(asdict(result))
        return
    click.echo(f"Likely:        {counted(result.pulls, 'pull')} in {counted(result.rounds, 'round')}")
    click.echo(
        f"9 times in 10: at most {counted(result.pulls_at_most, 'pull')} in {counted(result.rounds_at_most, 'round')}"
    )
    say(
        f"From {result.runs} simulated runs with the {result.stopping_rule} rule, "
        "where all other arms trail by just the gap."
    )


@click.command()
@o.as_json
def policies(as_json: bool) -> None:
    """List the policies, with their goals and guarantees.

    \b
    Example:
      armful policies --json
    """
    from armful.policies import catalogue

    rows = catalogue()
    if as_json:
        print_json(rows)
        return
    cells = [(row["name"], ", ".join(row["goals"]), ", ".join(row["parameters"]), row["guarantee"]) for row in rows]
    show(["name", "goals", "parameters", "guarantee"], cells)


@click.command()
@click.argument("name", required=False)
@click.option("--runs", type=int, help="Runs of each policy (default: enough to tell them apart).")
@outcome
def study(
    name: str | None, runs: int | None, output: str | None, as_json: bool, seed: int | None, **options: Any
) -> None:
    """Run a ready-made comparison, or with no name list them.

    Its figures go to NAME.html, unless -o names another file.

    \b
    Example:
      armful study gp-batch --runs 50
    """
    from armful.simulation.studies import STUDIES, run_study

    if name is None:
        show(["name", "question"], [(key, each.title) for key, each in STUDIES.items()])
        return
    executor = o.executor(options)
    present(lambda advance: run_study(name, runs, seed or 0, executor, advance), output or f"{name}.html", as_json)


COMMANDS = [demo, replay, simulate, plan, policies, study]
