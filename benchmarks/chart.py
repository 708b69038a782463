"""Bill against faults, as an SVG with no background, in colours that can be read on white and on black."""

import kaleido
from plotly.subplots import make_subplots

from jevgc.web.charts import COLD, COLLECTION, GRID, HOT

INK = "#7d8590"
MARKS = {
    "JevMiddleware": ("jev-gc", COLLECTION, "circle", 16),  # JevHooks would lie on top of it
    "ContextEditingMiddleware": ("LangChain context editing", COLD, "square", 10),
    "trim_messages": ("LangChain trim_messages", COLD, "diamond", 10),
    "drop the oldest half": ("drop the oldest half", INK, "triangle-down", 12),
    "sliding window": ("Strands sliding window", HOT, "triangle-up", 12),
    'context_manager="auto"': ("Strands auto", HOT, "x", 11),
}


def draw(panels, path):
    """`panels` holds, by title, the score of each manager. Kaleido needs Chrome or Chromium."""
    figure = make_subplots(cols=len(panels), subplot_titles=[f"<b>{title}</b>" for title in panels])
    figure.update_annotations(font_size=13, yshift=6)
    listed = set()
    for column, results in enumerate(panels.values(), 1):
        place = {"row": 1, "col": column}
        points = {name: results[name].figures for name in MARKS if results.get(name)}
        for name, point in reversed(points.items()):
            label, color, symbol, size = MARKS[name]
            figure.add_scatter(
                x=[point.bill],
                y=[point.faults],
                name=label,
                mode="markers",
                marker={"color": color, "symbol": symbol, "size": size},
                showlegend=name not in listed,
                legendrank=list(MARKS).index(name),
                cliponaxis=False,
                **place,
            )
            listed.add(name)
        if ours := points.get("JevMiddleware"):
            font = {"color": COLLECTION, "size": 13}
            figure.add_annotation(
                x=ours.bill, y=ours.faults, text="<b>jev-gc</b>", font=font, showarrow=False, yshift=19, **place
            )
        right = 1.1 * max([1, *(point.bill for point in points.values())])
        top = 1.2 * max([1, *(point.faults for point in points.values())])
        figure.add_vline(1, line={"color": INK, "width": 1, "dash": "dot"}, **place)
        figure.add_annotation(
            x=1, y=top, text="no manager", font_size=11, showarrow=False, xanchor="right", yanchor="top", **place
        )
        figure.update_xaxes(range=[0, right], tickformat=".0%", title_text="bill, with the cache counted", **place)
        figure.update_yaxes(range=[-0.06 * top, top], **place)
    figure.update_yaxes(title_text="faults per 100 calls", col=1)
    axis = {"gridcolor": GRID, "zerolinecolor": GRID, "nticks": 6, "title_font_size": 12, "title_standoff": 8}
    figure.update_xaxes(showgrid=False, ticks="outside", tickcolor=GRID, **axis)
    figure.update_yaxes(ticksuffix=" ", **axis)
    figure.update_layout(
        template={},
        font={"family": "Helvetica, Arial, sans-serif", "color": INK, "size": 12},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        margin={"l": 50, "r": 12, "t": 32, "b": 84},
        legend={"orientation": "h", "x": 0.5, "xanchor": "center", "y": 0, "yref": "container", "yanchor": "bottom"},
    )
    size = {"format": "svg", "width": 820, "height": 340}
    path.write_bytes(kaleido.calc_fig_sync(figure, size, kopts={"mathjax": False}))  # or it would fetch MathJax
