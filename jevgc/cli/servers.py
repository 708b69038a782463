"""`jev-gc mcp` and `jev-gc serve`."""

import secrets

import click

from jevgc.cli import options
from jevgc.cli.output import notice
from jevgc_core.errors import needs_extra

MIN_TOKEN_CHARS = 16
_PORT = click.IntRange(0, 65535)


@click.command(short_help="Run the MCP server.")
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs a token.")
@click.option("--port", type=_PORT, default=8765, show_default=True, help="0 picks a free one.")
@click.option("--token", envvar="JEV_MCP_TOKEN", show_envvar=True, help="The bearer token that clients must send.")
@options.catalog
@options.skills
@options.agent
@options.config
@click.pass_context
def mcp(
    context: click.Context,
    http: bool,
    host: str,
    port: int,
    token: str | None,
    catalog: str | None,
    skills: str | None,
    agent: str | None,
    config: str | None,
) -> None:
    """Serve search_tools, search_skills, compact_history and evaluate to an MCP client."""
    for name in () if http else ("host", "port", "token"):
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} needs --http.")
    if http and token is not None and len(token) < MIN_TOKEN_CHARS:
        raise click.UsageError(f"A token needs at least {MIN_TOKEN_CHARS} characters.")
    with needs_extra("mcp"):
        from jevgc.mcp_server import build_server, http_app
        from jevgc.web.serving import address_of, listen, run
    from jevgc._catalogs import open_skills, open_tools

    jev = options.settings_of(config).jev
    server = build_server(open_tools(catalog, agent, jev), open_skills(skills, agent, jev) if skills else None)
    if not catalog:
        notice("Serving the demo catalog. Name your own with --catalog or JEV_CATALOG.")
    if not http:
        server.run()
        return
    with listen(host, port, loopback_only=not token) as listener:
        notice(f"MCP server at {address_of(listener)}/mcp")
        run(http_app(server, token), listener)


@click.command(short_help="Open the playground in a browser.")
@click.option("--port", type=_PORT, default=0, help="Default: a free one.")
@options.catalog
@options.agent
@options.config
def serve(port: int, catalog: str | None, agent: str | None, config: str | None) -> None:
    """Serve the playground on loopback: try tool search, and see a history compacted.

    Open the URL that it prints. Its token is new on each start.
    """
    with needs_extra("web"):
        from jevgc.web.playground import playground
        from jevgc.web.serving import address_of, listen, run
    from jevgc._catalogs import open_tools

    settings, token = options.settings_of(config), secrets.token_urlsafe(24)
    app = playground(open_tools(catalog, agent, settings.jev), settings, token, demo=not catalog)
    with listen("127.0.0.1", port, loopback_only=True) as listener:
        click.echo(f"{address_of(listener)}/?token={token}")
        notice("Open that URL in a browser. Ctrl-C stops the playground.")
        run(app, listener)
