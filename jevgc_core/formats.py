"""Read and rewrite messages: OpenAI chat, Anthropic Messages, AI SDK and Strands (Bedrock Converse).

A rewrite copies what it changes and shares the rest, so unknown fields carry over and the caller's objects stay
as they were.
"""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from jevgc_core.blocks import Fields as Fields
from jevgc_core.blocks import edited_content, fields_of, read_fields, replaced, role_of
from jevgc_core.blocks import to_json as to_json
from jevgc_core.chat import Edit, Message, Role
from jevgc_core.errors import InputError
from jevgc_core.markers import with_markers_of

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


class Format:
    """Messages as dicts, or as an SDK's pydantic objects of the same shape. Adapters subclass it."""

    shares_messages = False
    """Whether a rewritten message may be handed out again, since nobody changes one in place."""

    def fields(self, raw: Any) -> Fields:
        """The message as a dict in one of the known shapes."""
        return fields_of(raw)

    def replace(self, raw: Any, changes: Fields) -> Any:
        """A copy with some of those fields changed."""
        return replaced(raw, changes)

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Per message, a value that is quick to compare and differs whenever the message does."""
        return raws

    def dump(self, raw: Any) -> Any:
        """Plain data from which `load` makes the message again."""
        return raw

    def load(self, data: Any) -> Any:
        return data

    def unfold(self, raws: Sequence[Any]) -> Sequence[Any]:
        """The original history, where the messages carry it themselves."""
        return raws

    def is_system(self, raw: Any) -> bool:
        role = raw.get("role") if isinstance(raw, dict) else getattr(raw, "role", None) or getattr(raw, "type", None)
        return role in ("system", "developer")

    def role(self, raw: Any) -> Role | None:
        """Quicker than `read`. Results beside a cache marker or an image still pass for the user's here."""
        return role_of(self.fields(raw))

    def read(self, raw: Any) -> Message:
        try:
            return read_fields(self.fields(raw))
        except (AttributeError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"not a chat message of a known format ({type(error).__name__}: {error})") from error

    def write(self, raw: Any, edit: Edit) -> Any:
        return self.replace(raw, {"content": edited_content(self.fields(raw), edit)})

    def rejoin(self, original: Any, shown: Any) -> Any:
        """Undo `write`, but keep what the caller has set on `shown` since: cache markers move on every call."""
        content, now = self.fields(original).get("content"), self.fields(shown).get("content")
        return shown if content == now else self.replace(shown, {"content": with_markers_of(now, content)})


PLAIN = Format()
_FORMATS: dict[str, Format] = {"builtins": PLAIN}


def register(package: str, format: Format) -> Format:
    """Use `format` for message classes that `package` defines."""
    _FORMATS[package] = format
    return format


def format_of(raws: Sequence[Any]) -> Format:
    if not isinstance(raws, (list, tuple)):
        raise InputError(f"messages must be a list, not {type(raws).__name__}")
    kinds = set(map(type, raws)) - {dict}  # dicts may stand among a framework's objects
    if not kinds:
        return PLAIN
    kind = min(kinds, key=str)
    package = kind.__module__.partition(".")[0]
    if package not in _FORMATS:
        owners = {base.__module__.partition(".")[0] for base in kind.__mro__}
        found = (point.load() for point in entry_points(group="jevgc.formats") if point.name in owners)
        _FORMATS[package] = next(found, PLAIN)
    return _FORMATS[package]


def read_messages(raws: Sequence[Any]) -> list[Message]:
    return list(map(format_of(raws).read, raws))


def snapshot(value: Any) -> Any:
    """A copy that shares strings, so that it is small, and comparing it with its source is quick."""
    if isinstance(value, dict):
        return {key: item if type(item) in _SCALARS else snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if type(value) is tuple:
        return tuple(map(snapshot, value))
    return value.model_copy(deep=True) if hasattr(value, "model_copy") else value
