"""`jev-gc replay`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jevgc.cli import options
from jevgc.cli.output import echo_json, notice, printable, write_page
from jevgc_core.errors import InputError, SettingsError, needs_extra

if TYPE_CHECKING:
    from jevgc_core.jev import Judge
    from jevgc_core.replay import Replay
    from jevgc_core.replay.transcripts import Transcript
    from jevgc_core.settings import Settings


@click.command(short_help="Show what jev-gc would have saved on recorded runs.")
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--sample", is_flag=True, help="Replay the scripted run that comes with jev-gc.")
@click.option("--budget", type=click.IntRange(min=100), metavar="TOKENS", help="The most that a prompt may take.")
@click.option("--prices", metavar="PRESET", help="Cache prices, such as anthropic, openai or no-cache.")
@click.option("--jev", "with_jev", is_flag=True, help="Replay again with Jev, which is sent excerpts, and compare.")
@options.html
@options.config
@options.as_json
def replay(
    files: tuple[str, ...],
    sample: bool,
    budget: int | None,
    prices: str | None,
    with_jev: bool,
    html: Path | None,
    config: str | None,
    as_json: bool,
) -> None:
    """Replay recorded runs with and without jev-gc: tokens, the bill, and steps that used something hidden.

    FILES are JSON or JSON Lines, gzipped or not, of OpenAI, Anthropic or AI SDK messages. "-" is standard input.
    Nothing is stored, and without --jev nothing leaves the machine.
    """
    if not files and not sample:
        raise click.UsageError("Name a transcript file, or try --sample.")
    if html and html.exists() and any(Path(name).exists() and html.samefile(name) for name in files):
        raise click.UsageError("--html would overwrite a transcript.")
    from jevgc.cli.replay_summary import echo_summary, row_of, summary_of
    from jevgc.demo import SAMPLE_BUDGET
    from jevgc.web.report import report_of_replay
    from jevgc_core.settings import DEFAULT_BUDGET

    if html:
        with needs_extra("web"):
            from jevgc.web.pages import report_page

    settings = options.settings_of(config, budget_tokens=budget, prices=prices)
    if not settings.budget_tokens:
        settings = settings.model_copy(update={"budget_tokens": DEFAULT_BUDGET if files else SAMPLE_BUDGET})
    judge = _judge(settings) if with_jev else None
    rows: list[dict[str, Any]] = []
    errors: list[str] = []
    reports = []
    for name, transcripts in _read(files, sample, errors):
        for plain, judged in _replay_all(name, transcripts, settings, judge):
            rows.append(row_of(name, plain, judged))
            if html:
                reports += [report_of_replay(plain), *([report_of_replay(judged, " (with Jev)")] if judged else [])]

    summary = summary_of(rows, settings, judge, errors)
    if as_json:
        echo_json(summary)
    elif rows:
        echo_summary(summary)
    if html and reports:
        write_page(html, report_page(reports))
    if errors:
        raise SystemExit(1)


def _judge(settings: "Settings") -> "Judge":
    from jevgc_core.jev import Judge, connect

    if (client := connect(settings.jev)) is None:
        raise SettingsError("--jev needs a key: set JEV_API_KEY. `jev-gc doctor` shows the route in use.")
    return Judge(client, settings.jev)


def _read(files: Sequence[str], sample: bool, errors: list[str]) -> Iterator[tuple[str, list["Transcript"]]]:
    """One file at a time. One that cannot be read is reported, and does not stop the others."""
    from jevgc.demo import sample_run
    from jevgc_core.replay.transcripts import load_transcripts, read_transcripts

    if sample:
        yield "sample", [sample_run()]
    for name in files:
        try:
            yield name, load_transcripts(sys.stdin.buffer, "stdin") if name == "-" else read_transcripts(name)
        except InputError as error:
            errors.append(str(error))
            notice(f"Error: {error}")


def _replay_all(
    name: str, transcripts: list["Transcript"], settings: "Settings", judge: "Judge | None"
) -> Iterator[tuple["Replay", "Replay | None"]]:
    from jevgc_core.replay import replay

    length = sum(len(transcript.messages) for transcript in transcripts) * (2 if judge else 1)
    label, hidden = printable(Path(name).name), not sys.stderr.isatty()
    with click.progressbar(length=length, label=label, file=sys.stderr, hidden=hidden) as bar:
        for transcript in transcripts:
            plain = replay(transcript, settings, progress=bar.update)
            yield plain, replay(transcript, settings, judge, bar.update) if judge else None
