"""`jev-gc search`."""

import click

from jevgc.cli import options
from jevgc.cli.output import clipped, echo_json, echo_table, notice


@click.command(short_help="Find the tools or skills that a request needs.")
@click.argument("query", nargs=-1, required=True)
@click.option("--kind", type=click.Choice(["tool", "skill"]), help="Default: skill if --skills is typed, else tool.")
@click.option("-k", "--top-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many to list.")
@options.catalog
@options.skills
@options.agent
@options.config
@options.as_json
@click.pass_context
def search(
    context: click.Context,
    query: tuple[str, ...],
    kind: str | None,
    top_k: int,
    catalog: str | None,
    skills: str | None,
    agent: str | None,
    config: str | None,
    as_json: bool,
) -> None:
    """Find the tools or skills that QUERY needs. With a key, Jev makes the final choice.

    \b
    jev-gc search pause my instagram ads
    """
    from jevgc._catalogs import open_skills, open_tools, result_data
    from jevgc_core.limits import check_query

    check_query(text := " ".join(query))
    jev = options.settings_of(config).jev
    typed = context.get_parameter_source("skills") is click.core.ParameterSource.COMMANDLINE
    if kind == "skill" or (kind is None and typed):
        if not skills:
            raise click.UsageError("--kind skill needs --skills or JEV_SKILLS.")
        engine = open_skills(skills, agent, jev)
    else:
        engine = open_tools(catalog, agent, jev)
        if not catalog:
            notice("Searching the demo catalog. Name your own with --catalog or JEV_CATALOG.")
    result = engine.search(text, top_k=top_k)
    if as_json:
        echo_json(result_data(result))
        return
    if not result.hits:
        notice(f"No {engine.kind} matched.")
    elif result.source == "jev":
        chances = ("" if hit.probability is None else f"{hit.probability:.2f}" for hit in result.hits)
        rows = ((hit.name, chance, clipped(hit.description)) for hit, chance in zip(result.hits, chances, strict=True))
        echo_table((engine.kind, "probability", "description"), rows, left=(0, 2))
    else:
        echo_table((engine.kind, "description"), ((h.name, clipped(h.description)) for h in result.hits), left=(0, 1))
    none = "" if result.none is None else f" The chance that no {engine.kind} is needed is {result.none:.2f}."
    cost = f" for ${result.cost_usd:.6f}" if result.cost_usd else ""
    notice(f"Ranked {len(engine.items):,} by {result.source}{cost}.{none}")
