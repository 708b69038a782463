"""Values that logs spell in many ways: JSON in a string, a time, a model's name, usage."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jevgc_core.billing import Usage, read_usage
from jevgc_core.errors import InputError
from jevgc_core.messages.raw import dig

_TIME = TypeAdapter(datetime)
_LATEST_SECONDS = 10**10  # a larger number counts thousandths, millionths or billionths of a second
_TIME_KEYS = (
    *("startTime", "start_time", "request_created_at", "requestedAt"),
    *("timestamp", "created_at", "createdAt", "time", "ts"),
)


def opened(value: Any) -> Any:
    """Parse JSON that is held in a string, even twice over. Anything else is left as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def pick(holder: Any, *paths: str) -> Any:
    """Give the first value that is not empty at one of these dotted paths, or None."""
    if not isinstance(holder, Mapping):
        return None
    return next(filter(None, (dig(holder, *path.split(".")) for path in paths)), None)


def pick_text(holder: Any, *paths: str) -> str | None:
    return next((value for path in paths if isinstance(value := pick(holder, path), str)), None)


def time_of(value: Any) -> float | None:
    """Read a time in ISO 8601 or since 1970. One without a zone is in UTC."""
    if isinstance(value, str) and value.isdecimal():
        value = float(value)
    if isinstance(value, int | float):
        units = (unit for unit in (1, 10**3, 10**6, 10**9) if 0 < value < _LATEST_SECONDS * unit)
        return next((value / unit for unit in units), None)
    try:
        time = _TIME.validate_python(value)
    except ValidationError:
        return None
    return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()


def time_in(record: Any) -> float | None:
    value = pick(record, *_TIME_KEYS)
    return time_of(value) if value else None


def usage_in(*holders: Any) -> Usage | None:
    """Give the usage in the first of these that has any."""
    for holder in filter(None, holders):
        with suppress(InputError):
            if (usage := read_usage(holder)).input_tokens:
                return usage
    return None
