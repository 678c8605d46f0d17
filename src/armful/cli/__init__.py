"""The command line. Its modules import the library inside each command, so that `--help` is instant."""

import sys
from typing import Any

import click

from armful import __version__
from armful.cli import ledger, live, reading, simulating
from armful.core.errors import InputError


class _Group(click.Group):
    """Lists commands by topic, and turns bad input into a message and exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for topic, module in _TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(command.name, command.get_short_help_str(70)) for command in module.COMMANDS])


_TOPICS: dict[str, Any] = {
    "Run a campaign": live,
    "Read it": reading,
    "Change it": ledger,
    "Try things out": simulating,
}


@click.group(
    cls=_Group,
    commands=[command for module in _TOPICS.values() for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="armful")
def main() -> None:
    """Batched bandits: pick the next K of N arms, to find the best, identify the top k, or earn.

    \b
    Example:
      armful init sites.armful sites.csv --id site --maximize grade --goal find --batch 8
      armful ask sites.armful -o batch.csv     # then fill in the column grade
      armful tell sites.armful batch.csv
      armful best sites.armful
    """
