"""Results go to stdout and notices to stderr. Text from a transcript or a catalog never drives the terminal."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

MAX_CELL_CHARS = 72


def printable(text: str, keep: str = "") -> str:
    """Control characters, direction marks and lone surrogates, spelt as escapes."""
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def clipped(text: str, chars: int = MAX_CELL_CHARS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= chars else text[: chars - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def echo_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = (0,)) -> None:
    """The columns in `left` are aligned left, and the others right."""
    lines = [header, *([f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(line))
        click.secho("  ".join(cells).rstrip(), bold=line is header)


def notice(text: str) -> None:
    click.echo(printable(text), err=True)


def write_page(path: Path, page: bytes) -> None:
    """A report quotes tool results, so a new file is for its owner alone."""
    try:
        path.touch(mode=0o600)
        path.write_bytes(page)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from error
    notice(f"Wrote {path}")
