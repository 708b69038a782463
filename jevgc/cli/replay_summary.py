"""The figures of a replay, as JSON data and as text."""

from collections.abc import Sequence
from typing import Any

import click

from jevgc.cli.output import clipped, counted, echo_table, notice
from jevgc_core.conversation.records import Collection
from jevgc_core.jev import Judge
from jevgc_core.replay import Replay
from jevgc_core.settings import Settings

LISTED_REGRETS = 15
_SUMMED = (
    *("calls", "tokens", "original_tokens", "bill", "original_bill"),
    *("regretted_calls", "collections", "over_budget", "failures"),
)

Row = dict[str, Any]


def row_of(file: str, plain: Replay, judged: Replay | None) -> Row:
    row = {"file": file, "name": plain.name, **_figures(plain)}
    if judged:
        differing = {ref for ref, _, _ in _moves(plain) ^ _moves(judged)}
        row["with_jev"] = _figures(judged) | {"changed_refs": sorted(differing)}
    return row


def summary_of(rows: list[Row], settings: Settings, judge: Judge | None, errors: list[str]) -> Row:
    summary = {"budget_tokens": settings.budget_tokens, "prices": settings.prices.model_dump(), "total": _total(rows)}
    if judge:
        stats, judged = judge.stats(), [row["with_jev"] for row in rows]
        summary["with_jev"] = _total(judged) | {
            "changed_items": sum(len(row["changed_refs"]) for row in judged),
            "requests": stats.requests,
            "failed_requests": stats.failures,
            "last_error": stats.last_error,
            "cost_usd": stats.cost_usd,
            "seconds": round(stats.latency_seconds, 3),
        }
    return summary | {"conversations": rows, "errors": errors}


def echo_summary(summary: Row) -> None:
    rows, total, prices = summary["conversations"], summary["total"], summary["prices"]
    lines = [_line(clipped(row["name"], 40), row) for row in rows]
    header = ("conversation", "calls", "tokens", "with gc", "bill", "with gc", "ratio", "collections", "regrets")
    echo_table(header, lines + [_line("total", total)] * (len(rows) > 1))
    click.echo(
        f"\nWith a budget of {summary['budget_tokens']:,} tokens, jev-gc sends {total['token_ratio']:.0%} "
        f"of the tokens for {total['bill_ratio']:.0%} of the bill.\nA bill is in input tokens at the plain price: "
        f"a cache read counts {prices['cache_read']:g} and a cache write {prices['cache_write']:g}."
    )
    _echo_regrets(rows, total)
    if "with_jev" in summary:
        _echo_jev(total, summary["with_jev"])
    if not total["collections"]:
        notice("No collection was due at this budget. A smaller --budget shows what one does.")
    if total["over_budget"]:
        notice(f"{counted(total['over_budget'], 'call')} went over the budget, since what must be kept did not fit.")
    if total["failures"]:
        notice(f"jev-gc failed {counted(total['failures'], 'time')} and sent the whole history instead.")


def _figures(run: Replay) -> Row:
    counts = {
        "collections": sum(isinstance(record, Collection) for record in run.records),
        "over_budget": run.over_budget,
        "failures": run.failures,
    }
    return _total([run.score.totals() | counts]) | {"regrets": [regret._asdict() for regret in run.score.regrets]}


def _total(rows: Sequence[Row]) -> Row:
    total = {key: round(sum(row[key] for row in rows)) for key in _SUMMED}
    return total | {
        "token_ratio": round(total["tokens"] / total["original_tokens"], 4) if total["calls"] else 1.0,
        "bill_ratio": round(total["bill"] / total["original_bill"], 4) if total["calls"] else 1.0,
    }


def _moves(run: Replay) -> set[tuple[str, str, int]]:
    return {(move.ref, move.after, record.history_length) for record in run.records for move in record.moves}


def _line(name: str, row: Row) -> list[object]:
    sizes = (row[key] for key in ("calls", "original_tokens", "tokens", "original_bill", "bill"))
    return [name, *sizes, f"{row['bill_ratio']:.2f}", row["collections"], row["regretted_calls"]]


def _echo_regrets(rows: list[Row], total: Row) -> None:
    lines = [
        (clipped(row["name"], 40), r["call"], clipped(", ".join(r["values"]), 48), f"{r['source']} {r['ref']}")
        for row in rows
        for r in row["regrets"]
    ]
    if not lines:
        click.echo("\nNo step used a value that was hidden.")
        return
    click.echo(f"\nRegrets: {total['regretted_calls']:,} of {total['calls']:,} steps used a value that was hidden.")
    echo_table(("conversation", "call", "used", "hidden in"), lines[:LISTED_REGRETS], left=(0, 2, 3))
    if len(lines) > LISTED_REGRETS:
        click.echo(f"... and {len(lines) - LISTED_REGRETS:,} more. --json and --html list all.")


def _echo_jev(plain: Row, jev: Row) -> None:
    click.echo()
    keys = ("tokens", "bill", "collections", "regretted_calls")
    lines = [(name, *(row[key] for key in keys)) for name, row in (("without Jev", plain), ("with Jev", jev))]
    echo_table(("", "tokens", "bill", "collections", "regrets"), lines)
    click.echo(
        f"Jev changed the tier or the timing of {counted(jev['changed_items'], 'item')}. "
        f"Its {counted(jev['requests'], 'request')} took {jev['seconds']:.1f} s and cost ${jev['cost_usd']:.6f}."
    )
    if jev["failed_requests"]:
        notice(f"Local ranking stood in for {counted(jev['failed_requests'], 'failed request')}: {jev['last_error']}")
