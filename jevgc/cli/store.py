"""`jev-gc threads`, `show`, `forget` and `prune`: the commands that read or change a store."""

import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jevgc.cli import options
from jevgc.cli.output import clipped, counted, echo_json, echo_table, notice, printable, write_page
from jevgc_core.errors import InputError, StoreError, needs_extra

if TYPE_CHECKING:
    from jevgc_core.archive.store import Store, ThreadSummary

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@click.command(short_help="List the threads in the store.")
@options.store
@options.config
@options.as_json
def threads(store: str | None, config: str | None, as_json: bool) -> None:
    """List the threads in the store, the most recently written first."""
    found = _open(store, config).threads()
    _echo_threads(found, as_json)
    if not found:
        notice("No threads. Each working directory has its own default store; --store names another.")


@click.command(short_help="Show what was collected in a thread.")
@click.argument("thread")
@click.argument("ref", required=False)
@options.html
@options.store
@options.config
@options.as_json
def show(thread: str, ref: str | None, html: Path | None, store: str | None, config: str | None, as_json: bool) -> None:
    """Show what was collected in THREAD, and why. With REF, print that original."""
    from jevgc.web.live import report_of_thread

    if ref and html:
        raise click.UsageError("--html reports on a whole thread; leave out REF.")
    archive = _open(store, config)
    _require(archive, [thread])
    if ref:
        _echo_original(archive, thread, ref, as_json)
        return
    from jevgc_core.conversation.records import Collection, Recall, RetiredRewrite, Rewrite
    from jevgc_core.conversation.thread import read_records

    records = read_records(archive.records(thread), archive)
    if html:
        with needs_extra("web"):
            from jevgc.web.pages import report_page
        write_page(html, report_page([report_of_thread(thread, records, archive, options.settings_of(config))]))
    collections = [
        {"time": _when(r.created), "history_length": r.history_length, "reason": r.reason}
        | {"tokens_before": r.tokens_before, "tokens_after": r.tokens_after}
        for r in records
        if isinstance(r, (Collection, RetiredRewrite)) and r.reason
    ]
    moves = [
        {"history_length": r.history_length, **move._asdict()}
        for r in records
        if isinstance(r, Rewrite)
        for move in r.moves
    ]
    recalls = [record.ref for record in records if isinstance(record, Recall)]
    if as_json:
        echo_json({"thread": thread, "collections": collections, "transitions": moves, "recalls": recalls})
    elif not html:
        rows = ((m["history_length"], m["ref"], m["source"], m["tokens"], m["after"], m["reason"]) for m in moves)
        echo_table(("at message", "ref", "source", "tokens", "tier", "reason"), rows, left=(1, 2, 4, 5))
        counts = (counted(len(collections), "collection"), counted(len(moves), "transition"))
        click.echo(f"\n{', '.join(counts)}, {counted(len(recalls), 'recall')}.")


@click.command(short_help="Delete threads from the store.")
@click.argument("names", metavar="THREAD...", nargs=-1, required=True)
@options.store
@options.config
@options.as_json
def forget(names: tuple[str, ...], store: str | None, config: str | None, as_json: bool) -> None:
    """Delete all that is stored of each THREAD. If one is unknown, none is deleted."""
    archive = _open(store, config)
    try:
        doomed = _require(archive, names)
    except InputError:
        archive.forget()  # an earlier try may have deleted the threads, and left copies in the file
        raise
    _delete(archive, doomed, as_json)


def _seconds(_context: click.Context, _option: click.Parameter, age: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age.strip())):
        raise click.BadParameter("give a number and a unit (s, m, h, d or w), such as 30d")
    return float(match[1]) * _SECONDS[match[2]]


@click.command(short_help="Delete the threads that have been idle for some time.")
@click.option("--older-than", "age", required=True, callback=_seconds, metavar="AGE", help="Such as 12h, 30d or 8w.")
@click.option("--dry-run", is_flag=True, help="List them, and delete nothing.")
@options.store
@options.config
@options.as_json
def prune(age: float, dry_run: bool, store: str | None, config: str | None, as_json: bool) -> None:
    """Delete every thread to which nothing has been written for AGE."""
    archive, cutoff = _open(store, config), time.time() - age
    old = [summary for summary in archive.threads() if summary.last_written < cutoff]
    if dry_run:
        _echo_threads(old, as_json)
        notice(f"Would delete {counted(len(old), 'thread')}.")
    else:
        _delete(archive, old, as_json)


def _open(url: str | None, config: str | None) -> "Store":
    """Looking never makes a file, so a mistyped path is an error rather than an empty store."""
    from jevgc_core.archive.store import Store

    named = options.settings_of(config, store=url).store
    store = Store(named)
    path = store.database.url.database
    if store.database.is_sqlite and path and not Path(path).exists():
        if url:
            raise StoreError(f"There is no store at {path}")
        store = Store("sqlite://")
    click.get_current_context().call_on_close(store.database.close)
    return store


def _require(store: "Store", names: Sequence[str]) -> list["ThreadSummary"]:
    known = {summary.thread: summary for summary in store.threads()}
    for name in names:
        if name not in known:
            raise InputError(f"The store has no thread {clipped(name)!r}. `jev-gc threads` lists them.")
    return [known[name] for name in dict.fromkeys(names)]


def _delete(store: "Store", doomed: list["ThreadSummary"], as_json: bool) -> None:
    store.forget(*(summary.thread for summary in doomed))
    _echo_threads(doomed, as_json)
    notice(f"Deleted {counted(len(doomed), 'thread')}, with {sum(one.bytes for one in doomed):,} bytes of content.")


def _echo_threads(found: list["ThreadSummary"], as_json: bool) -> None:
    rows: list[dict[str, Any]] = [one._asdict() | {"last_written": _when(one.last_written)} for one in found]
    if as_json:
        echo_json(rows)
    elif rows:
        echo_table(("thread", "records", "originals", "bytes", "last written"), ([*row.values()] for row in rows))


def _echo_original(store: "Store", thread: str, ref: str, as_json: bool) -> None:
    from jevgc_core.messages import encode

    original = store.originals(thread, [ref]).get(ref)
    if original is None or original.kind == "messages":
        raise InputError(f"Thread {thread!r} has no ref {clipped(ref)!r}")
    released = original.keywords is not None
    if released:
        notice("The original was released under archive.max_content_bytes. This is its digest.")
    if as_json:
        echo_json({"ref": ref, "label": original.label, "released": released, "text": original.text})
    elif sys.stdout.isatty():
        click.echo(printable(original.text, keep="\n\t"))
    else:
        click.echo(encode(original.text), nl=False)


def _when(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")
