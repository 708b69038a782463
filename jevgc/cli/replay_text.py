"""The figures of `jev-gc replay`, for a terminal."""

from collections.abc import Sequence

import click

from jevgc.cli.output import clipped, counted, echo_table, notice, printable
from jevgc.cli.replay_summary import ReplaySummary
from jevgc_core.jev import Judge
from jevgc_core.replay import Totals, wording
from jevgc_core.replay.sweep import BudgetTrial

LISTED_REGRETS = 15
_BAR_CHARS = 30


def echo_summary(summary: ReplaySummary) -> None:
    total = summary.total
    _echo_conversations(summary)
    budget = (
        f"{'a budget of' if len({row.budget for row in summary.rows}) == 1 else 'budgets up to'} {summary.budget:,}"
    )
    click.echo(f"\nWith {budget} tokens, jev-gc sends {total.token_ratio:.0%} of the tokens.")
    click.secho(wording.outcome(total), bold=True)
    for sentence in wording.basis(total, [row.terms for row in summary.rows]):
        click.echo(printable(sentence))
    _echo_regrets(summary)
    if summary.judge:
        _echo_jev(summary, summary.judge)
    if summary.trials:
        _echo_sweep(summary.trials)
    elif not total.collections:
        notice("No collection was due at this budget. --sweep shows what smaller ones do.")
    for sentence in wording.warnings(total):
        notice(sentence)


def _echo_conversations(summary: ReplaySummary) -> None:
    total = summary.total
    named = [(clipped(row.name, 40), row.plain.totals) for row in summary.rows]
    if len(named) > 1:
        named.append(("total", total))
    in_dollars, has_usage = total.is_priced, total.recorded_bill is not None
    lines = []
    for name, one in named:
        recorded = [_amount(one.recorded_usd, one.recorded_bill, in_dollars)] if has_usage else []
        bills = [_amount(one.original_usd, one.original_bill, in_dollars), _amount(one.usd, one.bill, in_dollars)]
        rest = [f"{one.cost_ratio:.2f}", one.collections, one.regretted_calls]
        lines.append([name, one.calls, one.original_tokens, one.tokens, *recorded, *bills, *rest])
    bills = ["recorded", "bill", "with gc"] if has_usage else ["bill", "with gc"]
    echo_table(["conversation", "calls", "tokens", "with gc", *bills, "ratio", "collections", "regrets"], lines)


def _amount(usd: float | None, bill: float | None, in_dollars: bool) -> str:
    if in_dollars:
        return wording.dollars(usd)
    return "-" if bill is None else f"{bill:,.0f}"


def _bill(totals: Totals) -> str:
    return _amount(totals.usd, totals.bill, totals.is_priced)


def _echo_regrets(summary: ReplaySummary) -> None:
    lines = [
        (clipped(row.name, 40), regret.call, clipped(", ".join(regret.values), 48), f"{regret.source} {regret.ref}")
        for row in summary.rows
        for regret in row.plain.regrets
    ]
    if not lines:
        click.echo("\nNo step used a value that was hidden.")
        return
    total = summary.total
    click.echo(f"\nRegrets: {total.regretted_calls:,} of {total.calls:,} steps used a value that was hidden.")
    echo_table(("conversation", "call", "used", "hidden in"), lines[:LISTED_REGRETS], left=(0, 2, 3))
    if len(lines) > LISTED_REGRETS:
        click.echo(f"... and {len(lines) - LISTED_REGRETS:,} more. --json and --html list all.")


def _echo_jev(summary: ReplaySummary, judge: Judge) -> None:
    stats = judge.stats()
    both = {"without Jev": summary.total, "with Jev": summary.total_with_jev}
    lines = [(name, one.tokens, _bill(one), one.collections, one.regretted_calls) for name, one in both.items()]
    click.echo()
    echo_table(("", "tokens", "bill", "collections", "regrets"), lines)
    click.echo(
        f"Jev changed the tier or the timing of {counted(summary.changed_items, 'item')}. "
        f"Its {counted(stats.requests, 'request')} took {stats.latency_seconds:.1f} s and cost ${stats.cost_usd:.6f}."
    )
    if stats.failures:
        notice(f"Local ranking stood in for {counted(stats.failures, 'failed request')}: {stats.last_error}")


def _echo_sweep(trials: Sequence[BudgetTrial]) -> None:
    widest = max(1.0, *(trial.totals.cost_ratio for trial in trials))

    def bar(ratio: float) -> str:
        return "#" * round(_BAR_CHARS * ratio / widest)

    lines: list[Sequence[object]] = [
        (budget, _bill(one), f"{one.cost_ratio:.2f}", one.regretted_calls, one.over_budget, bar(one.cost_ratio))
        for budget, one in trials
    ]
    total = trials[0].totals
    lines.append(
        ("no jev-gc", _amount(total.original_usd, total.original_bill, total.is_priced), "1.00", 0, "", bar(1))
    )
    click.echo()
    echo_table(("budget", "bill", "ratio", "regrets", "over budget", ""), lines, left=(5,))
    click.secho(wording.advice(trials), bold=True)
