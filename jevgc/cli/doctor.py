"""`jev-gc doctor`."""

import os
import platform
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jevgc.cli import options
from jevgc.cli.output import counted, echo_json, printable
from jevgc_core.errors import JevGCError, SettingsError, StoreError

if TYPE_CHECKING:
    from jevgc_core.settings import Settings

_EXTRAS = {
    "langgraph": ("langgraph", "langchain"),
    "strands": ("strands",),
    "semantic": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "mcp": ("mcp",),
    "web": ("jinja2", "plotly", "starlette", "uvicorn"),
    "postgres": ("psycopg",),
}


@click.command(short_help="Say which route, ranker and store are in use.")
@options.store
@options.config
@options.as_json
def doctor(store: str | None, config: str | None, as_json: bool) -> None:
    """Say which route to Jev, ranker and store are in use. With a key, make one tiny call.

    The exit code is 1 if any check fails.
    """
    settings = options.settings_of(config, store=store)
    checks: dict[str, Callable[[], str]] = {
        "version": _version,
        "extras": _extras,
        "store": partial(_store, settings),
        "ranker": _ranker,
        "jev": partial(_jev, settings),
    }
    results: dict[str, dict[str, bool | str]] = {}
    for name, check in checks.items():
        try:
            ok, detail = True, check()
        except JevGCError as error:
            ok, detail = False, str(error)
        results[name] = {"ok": ok, "detail": detail}
        if not as_json:
            mark = click.style("ok    " if ok else "FAILED", fg="green" if ok else "red")
            click.echo(f"{mark}  {name:7}  {printable(detail)}")
    if as_json:
        echo_json(results)
    if not all(result["ok"] for result in results.values()):
        raise SystemExit(1)


def _version() -> str:
    from importlib.metadata import version

    return f"jev-gc {version('jev-gc')} on Python {platform.python_version()}"


def _installed(extra: str) -> bool:
    return all(map(find_spec, _EXTRAS[extra]))


def _extras() -> str:
    missing = [extra for extra in _EXTRAS if not _installed(extra)]
    present = ", ".join(extra for extra in _EXTRAS if extra not in missing) or "none"
    return f"{present} (not installed: {', '.join(missing)})" if missing else present


def _store(settings: "Settings") -> str:
    from jevgc_core.archive.store import Store

    store = Store(settings.store)
    url = store.database.url.set(query={})  # a query may hold a password
    if store.database.is_sqlite:
        if not url.database:
            return "in memory: nothing outlives the process"
        path = Path(url.database)
        nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
        if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
            raise StoreError(f"{path} cannot be written; set JEVGC_STORE to a file that can")
        if nearest != path:
            return f"{path}, to be made on first use"
    size, originals, _ = store.totals()
    place = url.database if store.database.is_sqlite else url
    return f"{place}: {counted(len(store.threads()), 'thread')}, {counted(originals, 'original')}, {size:,} bytes"


def _ranker() -> str:
    from jevgc_core.search.settings import load_search_settings

    search = load_search_settings()
    if not search.wants_embeddings:
        return "bm25" if _installed("semantic") else "bm25 (the [semantic] extra adds embeddings)"
    if not _installed("semantic"):
        raise SettingsError(
            "JEV_SEARCH_RANKER or JEV_SEARCH_MODEL asks for embeddings, which need the [semantic] extra"
        )
    if search.model and not search.model.is_dir():
        raise SettingsError(f"JEV_SEARCH_MODEL: {search.model} is not a folder")
    return f"hybrid: bm25 and embeddings from {search.model or 'the default model, fetched on the first search'}"


def _jev(settings: "Settings") -> str:
    from jevgc_core.jev import JevError, Noul, connect, resolve_route

    route, client = resolve_route(settings.jev), connect(settings.jev)
    if client is None:
        why = "no key in JEV_API_KEY or TYPESAFE_API_KEY" if settings.jev.enabled else "jev.enabled is false"
        return f"off ({why}): ranking is local, and no content leaves the machine"
    started = time.perf_counter()
    try:
        reply = client.ask("The parcel arrived.", {"check": Noul("Did the parcel arrive?")})
    except JevError as error:
        raise JevError(f"{route}: {error}", error.kind) from error
    return (
        f"{route}: {reply.model} answered in {1000 * (time.perf_counter() - started):.0f} ms for ${reply.cost_usd:.6f}"
    )
