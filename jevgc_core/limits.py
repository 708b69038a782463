"""How much the command line and the servers take in. Past it they refuse, before any work is done."""

from collections.abc import Sequence
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages import codec_of

MIB = 2**20
MAX_FILE_BYTES = 128 * MIB
"""Of one transcript file, once it is unzipped."""
MAX_REQUEST_BYTES = 32 * MIB
"""Of one request to a server."""
MAX_JSON_MARKS = 5_000_000
"""Commas and opening brackets in one transcript file. Parsing takes memory by their number, not by size."""
MAX_CONVERSATIONS = 25_000
MAX_MESSAGES = 25_000
MAX_TEXT_CHARS = 32_000_000
"""Of one result, or of one message's text."""
MAX_DEPTH = 100
MAX_QUERY_CHARS = 100_000

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def check_depth(data: Any) -> None:
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_DEPTH):
        members = (node.values() if isinstance(node, dict) else node for node in level)
        if not (level := [member for group in members for member in group if isinstance(member, (dict, list))]):
            return
    raise InputError(TOO_DEEP)


def check_history(messages: Sequence[Any]) -> None:
    """Raise `InputError` unless `messages` can be read and is within the limits."""
    read = codec_of(messages).read
    if len(messages) > MAX_MESSAGES:
        raise InputError(f"it has more than the limit of {MAX_MESSAGES:,} messages")
    for number, raw in enumerate(messages, 1):
        try:
            check_depth(raw)
            message = read(raw)
            if max(map(len, [message.text, *(result.text for result in message.results)])) > MAX_TEXT_CHARS:
                raise InputError(f"it holds a text of more than {MAX_TEXT_CHARS:,} characters")
        except InputError as error:
            raise InputError(f"message {number}: {error}") from error


def check_query(query: str) -> None:
    if len(query) > MAX_QUERY_CHARS:
        raise InputError(f"a query may have at most {MAX_QUERY_CHARS:,} characters")
