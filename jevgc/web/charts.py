"""The report's two charts, as Plotly figures. Plotly reads markup in labels, so no content is put in them."""

from itertools import accumulate
from typing import Any

import plotly.graph_objects as go

from jevgc.web.report import Report

HOT, WARM, COLD = "#e8743b", "#f2c14e", "#4c8fd6"
WITHOUT, REGRET, COLLECTION, GRID = "#8a919c", "#d6336c", "#2f9e77", "rgba(138,145,156,0.2)"


def token_chart(report: Report) -> dict[str, Any]:
    points, figure = report.points, _figure(report)
    places = [point.at for point in points]
    tiers = (
        ("Ledger (cold)", COLD, [point.cold for point in points]),
        ("Digests (warm)", WARM, [point.warm for point in points]),
        ("Verbatim (hot)", HOT, [max(point.tokens - point.warm - point.cold, 0) for point in points]),
    )
    for name, color, sizes in tiers:
        figure.add_bar(x=places, y=sizes, name=name, marker={"color": color, "line_width": 0})
    whole = [point.original_tokens for point in points]
    figure.add_scatter(x=places, y=whole, name="Without jev-gc", mode="lines", line={"color": WITHOUT, "width": 2})
    if report.budget:
        line = {"color": WITHOUT, "width": 1.5, "dash": "dash"}
        figure.add_scatter(x=places, y=[report.budget] * len(places), name="Budget", mode="lines", line=line)
    sent = {point.at: point.tokens for point in points}
    lift = 0.05 * max(*whole, report.budget or 0)
    for name, color, symbol, events, height in (
        ("Collection", COLLECTION, "triangle-down", report.collections, lift),
        ("Regret", REGRET, "x", report.regrets, 2.2 * lift),
    ):
        marks = sorted({event.at for event in events})
        heights = [sent.get(at, 0) + height for at in marks]
        marker = {"color": color, "symbol": symbol, "size": 10}
        figure.add_scatter(x=marks, y=heights, name=name, mode="markers", marker=marker, hoverinfo="skip")
    return dict(figure.to_plotly_json())


def bill_chart(report: Report) -> dict[str, Any]:
    points, figure = report.points, _figure(report)
    for name, color, bills in (
        ("With jev-gc", COLLECTION, [point.bill for point in points]),
        ("Without", WITHOUT, [point.original_bill for point in points]),
    ):
        totals, line = list(map(round, accumulate(bills))), {"color": color, "width": 2.5}
        figure.add_scatter(x=[point.at for point in points], y=totals, name=name, mode="lines", line=line)
    return dict(figure.to_plotly_json())


def _figure(report: Report) -> Any:
    axis = "messages in the history" if report.live else "model call"
    return go.Figure(
        layout={
            "template": {},
            "barmode": "stack",
            "bargap": 0.18 if len(report.points) < 80 else 0,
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
            },
        }
    )
