"""The report's charts, as Plotly figures. Plotly reads markup in labels, so no content is put in them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import plotly.graph_objects as go

from jevgc.web.report import Report
from jevgc_core.replay.sweep import BudgetTrial

HOT, WARM, COLD = "#e8743b", "#f2c14e", "#4c8fd6"
WITHOUT, REGRET, COLLECTION, GRID = "#8a919c", "#d6336c", "#2f9e77", "rgba(138,145,156,0.2)"


def token_chart(report: Report) -> dict[str, Any]:
    points, figure = report.points, _figure("model call")
    figure.update_layout(barmode="stack", bargap=0.18 if len(points) < 80 else 0)
    calls = list(range(1, len(points) + 1))
    verbatim = [max(point.score.tokens - point.digest_tokens - point.ledger_tokens, 0) for point in points]
    for name, color, sizes in (
        ("Ledger (cold)", COLD, [point.ledger_tokens for point in points]),
        ("Digests (warm)", WARM, [point.digest_tokens for point in points]),
        ("Verbatim (hot)", HOT, verbatim),
    ):
        figure.add_bar(x=calls, y=sizes, name=name, marker={"color": color, "line_width": 0})
    whole, budgets = [point.score.original_tokens for point in points], [point.budget for point in points]
    figure.add_scatter(x=calls, y=whole, name="Without jev-gc", mode="lines", line={"color": WITHOUT, "width": 2})
    if any(budgets):
        line = {"color": WITHOUT, "width": 1.5, "dash": "dash"}
        figure.add_scatter(x=calls, y=budgets, name="Budget", mode="lines", line=line)
    lift = 0.05 * max(filter(None, [*whole, *budgets]), default=0)
    for name, color, symbol, events, height in (
        ("Collection", COLLECTION, "triangle-down", report.collections, lift),
        ("Regret", REGRET, "x", report.timeline.regrets, 2.2 * lift),
    ):
        marks = sorted({event.call for event in events})
        heights = [points[call - 1].score.tokens + height for call in marks]
        marker = {"color": color, "symbol": symbol, "size": 10 if len(points) < 80 else 7}
        figure.add_scatter(x=marks, y=heights, name=name, mode="markers", marker=marker, hoverinfo="skip")
    return dict(figure.to_plotly_json())


def bill_chart(report: Report) -> dict[str, Any]:
    scores, figure = [point.score for point in report.points], _figure("model call")
    ours, original = [score.bill for score in scores], [score.original_bill for score in scores]
    if report.totals.is_priced:
        ours, original = [score.usd or 0 for score in scores], [score.original_usd or 0 for score in scores]
        figure.update_yaxes(tickprefix="$", hoverformat=",.3f")
    calls = list(range(1, len(scores) + 1))
    for name, color, bills in (("With jev-gc", COLLECTION, ours), ("Without", WITHOUT, original)):
        line = {"color": color, "width": 2.5}
        figure.add_scatter(x=calls, y=list(accumulate(bills)), name=name, mode="lines", line=line)
    return dict(figure.to_plotly_json())


def sweep_chart(trials: Sequence[BudgetTrial]) -> dict[str, Any]:
    figure, budgets = _figure("budget"), [f"{trial.budget // 1000}k" for trial in trials]
    figure.update_yaxes(tickformat=".0%", hoverformat=".0%")
    figure.add_bar(x=budgets, y=[trial.totals.cost_ratio for trial in trials], name="Bill paid", marker_color=COLD)
    regrets = [trial.regret_rate for trial in trials]
    figure.add_scatter(x=budgets, y=regrets, name="Calls with a regret", line={"color": REGRET, "width": 2.5})
    line = {"color": WITHOUT, "width": 1.5, "dash": "dash"}
    figure.add_scatter(x=budgets, y=[1] * len(trials), name="Without jev-gc", mode="lines", line=line)
    return dict(figure.to_plotly_json())


def _figure(axis: str) -> Any:
    return go.Figure(
        layout={
            "template": {},
            "hovermode": "x unified",
            "dragmode": False,
            "margin": {"l": 44, "r": 6, "t": 6, "b": 40},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "legend": {"orientation": "h", "traceorder": "normal", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "xaxis": {
                "title": {"text": axis, "standoff": 8, "font": {"size": 12}},
                "showgrid": False,
                "zeroline": False,
            },
            "yaxis": {
                "gridcolor": GRID,
                "zerolinecolor": GRID,
                "rangemode": "tozero",
                "hoverformat": ",d",
                "ticksuffix": " ",
                "automargin": True,
            },
        }
    )
