"""The `jev-gc` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Any

import click

from jevgc.cli.doctor import doctor
from jevgc.cli.output import printable
from jevgc.cli.replay import replay
from jevgc.cli.search import search
from jevgc.cli.servers import mcp, serve
from jevgc.cli.store import forget, prune, show, threads
from jevgc_core.errors import JevGCError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JevGCError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(
    cls=_Commands,
    commands=[replay, search, serve, mcp, threads, show, forget, prune, doctor],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="jev-gc")
def main() -> None:
    """A garbage collector for an LLM agent's context.

    \b
    See it work on a scripted run:   jev-gc replay --sample
    Then on your own transcripts:    jev-gc replay runs.jsonl --budget 32000
    """
