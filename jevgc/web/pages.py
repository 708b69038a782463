"""Whole pages, with styles and scripts inline. Their policy lets those scripts run, and nothing load."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from jevgc.web import charts
from jevgc.web.report import Report
from jevgc_core.replay import added_up, wording
from jevgc_core.replay.sweep import BudgetTrial, recommended

ASSETS = Path(__file__).with_name("assets")


def report_page(reports: Sequence[Report], trials: Sequence[BudgetTrial] = (), left_out: Sequence[str] = ()) -> bytes:
    """`left_out` says what of the logs the reports do not cover."""
    plain = [report for report in reports if not report.with_jev]
    values = {
        "reports": reports,
        "conversations": len(plain),
        "total": added_up([report.totals for report in plain]),
        "total_with_jev": added_up([report.totals for report in reports if report.with_jev]),
        "terms": [report.terms for report in plain],
        "trials": trials,
        "best": recommended(trials),
        "left_out": left_out,
    }
    return _page("report.html", [get_plotlyjs(), _asset("calls.js"), _asset("report.js")], "'none'", **values)


def playground_page(**values: Any) -> bytes:
    return _page("playground.html", [_asset("calls.js"), _asset("playground.js")], "'self'", **values)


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
    environment.filters.update(number="{:,.0f}".format, percent="{:.0%}".format, dollars=wording.dollars)
    environment.globals.update(wording=wording, charts=charts)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
