"""`jev-gc replay`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jevgc.cli import options
from jevgc.cli.output import echo_json, notice, printable, write_page
from jevgc_core.errors import InputError, SettingsError, needs_extra

if TYPE_CHECKING:
    from jevgc.cli.replay_summary import ReplaySummary
    from jevgc_core.jev import Judge
    from jevgc_core.replay import Transcript
    from jevgc_core.settings import Settings


@click.command(short_help="Show what jev-gc would have saved on recorded runs.")
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--sample", is_flag=True, help="Replay the scripted run that comes with jev-gc.")
@click.option("--budget", type=click.IntRange(min=100), metavar="TOKENS", help="The most that a prompt may take.")
@click.option("--sweep", "with_sweep", is_flag=True, help="Also try a range of budgets, and recommend one.")
@click.option("--model", metavar="NAME", help="Whose prices to use. Default: the model that the log names.")
@click.option("--prices", metavar="PRESET", help="Cache prices, such as anthropic, openai or no-cache.")
@click.option("--jev", "with_jev", is_flag=True, help="Replay again with Jev, which is sent excerpts, and compare.")
@options.html
@options.config
@options.as_json
def replay(
    files: tuple[str, ...],
    sample: bool,
    budget: int | None,
    with_sweep: bool,
    model: str | None,
    prices: str | None,
    with_jev: bool,
    html: Path | None,
    config: str | None,
    as_json: bool,
) -> None:
    """Replay recorded runs with and without jev-gc: tokens, dollars, and steps that used something hidden.

    FILES are files or folders: lists of messages, request logs, LangGraph checkpoints, Strands sessions, exports of
    LangSmith, Langfuse or OpenTelemetry, or the logs of Claude Code or Codex. "-" is standard input.
    Nothing is stored, and without --jev nothing leaves the machine.
    """
    if not files and not sample:
        raise click.UsageError("Name a log file or a folder, or try --sample.")
    if html and html.exists() and any(_may_be_read(html, Path(name)) for name in files):
        raise click.UsageError("--html would overwrite a transcript.")
    from jevgc.cli.replay_summary import ReplaySummary
    from jevgc.cli.replay_text import echo_summary
    from jevgc.demo import SAMPLE_BUDGET
    from jevgc.web.report import report_of_replay
    from jevgc_core.replay import Baseline, replay
    from jevgc_core.replay.sweep import budgets_for, sweep

    if html:
        with needs_extra("web"):
            from jevgc.web.pages import report_page

    settings = options.settings_of(config, budget_tokens=budget, prices=prices, model=model)
    if not files and not settings.budget_tokens:
        settings = settings.model_copy(update={"budget_tokens": SAMPLE_BUDGET})
    summary = ReplaySummary(settings, _judge(settings) if with_jev else None)
    baselines, reports = [], []
    for file, transcript in _read(files, sample, summary):
        baseline = Baseline(transcript, settings.model, settings.prices)
        with _progress(transcript.name, len(transcript.calls) * (2 if with_jev else 1)) as progress:
            plain = replay(baseline, settings, progress=progress)
            judged = replay(baseline, settings, summary.judge, progress) if with_jev else None
        summary.add(file, plain, judged)
        if with_sweep:
            baselines.append(baseline)
        if html:
            reports.append(report_of_replay(plain))
        if html and judged:
            reports.append(report_of_replay(judged, with_jev=True))
    if baselines:
        with _progress("Budgets", summary.total.calls * len(budgets_for(baselines))) as progress:
            summary.trials = sweep(baselines, settings, progress)

    if as_json:
        echo_json(summary.as_json())
    elif summary.rows:
        echo_summary(summary)
    if html and reports:
        write_page(html, report_page(reports, summary.trials, summary.left_out()))
    if summary.errors:
        raise SystemExit(1)


def _may_be_read(page: Path, given: Path) -> bool:
    if given.is_dir():
        return given.resolve() in page.resolve().parents and page.suffix.lower() not in (".html", ".htm")
    return given.exists() and page.samefile(given)


def _judge(settings: "Settings") -> "Judge":
    from jevgc_core.jev import Judge, connect

    if (client := connect(settings.jev)) is None:
        raise SettingsError("--jev needs a key: set JEV_API_KEY. `jev-gc doctor` shows the route in use.")
    return Judge(client, settings.jev)


def _read(files: Sequence[str], sample: bool, summary: "ReplaySummary") -> Iterator[tuple[str, "Transcript"]]:
    """Give one conversation at a time. A file that cannot be read is reported, and does not stop the others."""
    from jevgc.demo import sample_run
    from jevgc_core.replay.logs import LogReader
    from jevgc_core.replay.logs.files import load_json

    if sample:
        yield "sample", sample_run()
    for name in files:
        reader = summary.readers[name] = LogReader()
        try:
            source = load_json(sys.stdin.buffer, "stdin") if name == "-" else Path(name)
        except InputError as error:
            reader.errors.append(str(error))
        else:
            yield from ((name, transcript) for transcript in reader.read(source))
        for message in reader.notes(name):
            notice(message)
        for message in reader.errors:
            notice(f"Error: {message}")


@contextmanager
def _progress(label: str, calls: int) -> Iterator[Callable[[int], object]]:
    """Show a bar on a terminal, and clear it at the end, so that many short runs leave no trail."""
    hidden = not sys.stderr.isatty()
    with click.progressbar(length=calls, label=printable(label)[:40], file=sys.stderr, hidden=hidden) as bar:
        yield bar.update
    if not hidden:
        click.echo("\x1b[A\x1b[K", nl=False, err=True)
