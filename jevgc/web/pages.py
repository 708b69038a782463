"""Whole pages, with styles and scripts inline. Their policy lets those scripts run, and nothing load."""

import json
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from jevgc.web.charts import bill_chart, token_chart
from jevgc.web.report import Report

ASSETS = Path(__file__).with_name("assets")
MAX_SHOWN_CHARS = 200_000


def report_page(reports: Sequence[Report]) -> bytes:
    scripts = [get_plotlyjs(), _asset("report.js")]
    return _page("report.html", scripts, "'none'", reports=reports, token_chart=token_chart, bill_chart=bill_chart)


def playground_page(**values: Any) -> bytes:
    return _page("playground.html", [_asset("playground.js")], "'self'", **values)


def clipped(text: str) -> str:
    """A browser stalls on megabytes in one block."""
    rest = len(text) - MAX_SHOWN_CHARS
    return text if rest <= 0 else f"{text[:MAX_SHOWN_CHARS]}\n[{rest:,} more characters are not on this page]"


def _page(template: str, scripts: list[str], connect: str, **values: Any) -> bytes:
    hashes = " ".join(f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" for script in scripts)
    policy = (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    page = _templates().get_template(template).render(scripts=scripts, policy=policy, **values)
    return page.encode("utf-8", "backslashreplace")


def _asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(number="{:,}".format, percent="{:.0%}".format, clipped=clipped, json=json.dumps)
    return environment
