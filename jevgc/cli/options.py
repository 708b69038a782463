"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from jevgc_core.settings import Settings

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
config = click.option("--config", type=click.Path(dir_okay=False), help="A YAML file of settings.")
store = click.option("--store", metavar="URL", help="A SQLite file or a database URL. Default: the store setting.")
html = click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a self-contained report page."
)
catalog = click.option(
    "--catalog",
    envvar="JEV_CATALOG",
    show_envvar=True,
    metavar="FILE",
    help="A JSON array of tools. Default: a demo catalog.",
)
skills = click.option(
    "--skills", envvar="JEV_SKILLS", show_envvar=True, metavar="PATH", help="A folder of skills, or a JSON array."
)
agent = click.option(
    "--agent", envvar="JEV_AGENT", show_envvar=True, metavar="TEXT", help="What the agent is for, to tell Jev."
)


def settings_of(path: str | None, **overrides: Any) -> "Settings":
    """Options win over the file, and the file over the environment."""
    from jevgc_core.settings import load_settings, read_config

    given = {key: value for key, value in overrides.items() if value is not None}
    return load_settings(read_config(path, given) if path else given)
