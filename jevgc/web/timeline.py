"""The data with which a page steps through the calls. `assets/calls.js` shows it.

Each text and each message is held once, and a call lists only how its prompt differs from the one before.
So the data grows with the run, and not with its square.
"""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from jevgc_core.conversation.records import Move
from jevgc_core.messages import Attachment, Call, Message, Part, ProviderBlock, Reasoning, Result, bytes_of
from jevgc_core.messages.calls import describe
from jevgc_core.replay import Regret, Replay
from jevgc_core.replay.prompts import PromptChange

MAX_SHOWN_CHARS = 200_000
MAX_IMAGE_BYTES = 1_000_000
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LABEL_CHARS = 100


class Timeline:
    def __init__(self, notice: str = "") -> None:
        """`notice` is said above every prompt."""
        self._notice = notice
        self._texts: dict[str, int] = {}
        self._numbers: dict[Message, int] = {}
        self._messages: list[dict[str, Any]] = []
        self._calls_by_id: dict[str, Call] = {}
        self.calls: list[dict[str, Any]] = []
        self.originals: dict[str, dict[str, Any]] = {}
        self.items: dict[object, dict[str, Any]] = {}
        self.regrets: list[Regret] = []

    def change(self, kept: int, added: Iterable[Message]) -> dict[str, Any]:
        """Tell a list of messages by how it differs from the one before."""
        return {"kept": kept, "added": self.numbers(added)}

    def numbers(self, messages: Iterable[Message]) -> list[int]:
        return [self._number(message) for message in messages]

    def text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def add_original(self, ref: str, label: str, text: str) -> None:
        self.originals[ref] = {"label": label, "text": self.text(text)}

    def add_move(self, key: object, move: Move, call: int, **item: Any) -> None:
        """Note a change to the item that `key` names. `item` gives its label, and its step and index if known."""
        moves = self.items.setdefault(key, {"ref": move.ref, "tokens": move.tokens, "moves": [], **item})["moves"]
        moves.append({"call": call, "before": move.before, "after": move.after, "reason": move.reason})

    def data(self) -> dict[str, Any]:
        return {
            "notice": self._notice,
            "texts": list(map(_clipped, self._texts)),
            "messages": self._messages,
            "calls": self.calls,
            "originals": self.originals,
            "items": list(self.items.values()),
            "regrets": [regret._asdict() for regret in self.regrets],
        }

    def _number(self, message: Message) -> int:
        if message not in self._numbers:
            self._numbers[message] = len(self._messages)
            self._calls_by_id.update((call.id, call) for call in message.calls)
            parts = [shown for part in message.parts for shown in self._parts(part)]
            self._messages.append({"role": message.role, "parts": parts})
        return self._numbers[message]

    def _parts(self, part: Part) -> list[dict[str, Any]]:
        shown: dict[str, Any] = {"label": self._label(part), "text": self.text(part.text)}
        if isinstance(part, Reasoning):
            shown["thinking"] = True
        if isinstance(part, Attachment) and (image := _image(part)):
            shown["image"] = image
        inner = part.attachments if isinstance(part, Result) else ()
        return [shown, *(one for attachment in inner for one in self._parts(attachment))]

    def _label(self, part: Part) -> str:
        match part:
            case Call():
                return f"calls {part.name}"
            case Result():
                return f"{'failure' if part.failed else 'result'} of {describe(self._calls_by_id.get(part.call_id))}"
            case Reasoning():
                return "thinking" if part.text else "thinking, which the provider does not show"
            case Attachment():
                return f"attachment, {part.media_type}"
            case ProviderBlock():
                return part.kind
        return ""


def timeline_of(run: Replay) -> Timeline:
    baseline = run.baseline
    unlogged = baseline.pricing.unlogged_tokens
    timeline = Timeline(f"About {unlogged:,} tokens of each prompt are not in the log." if unlogged >= 50 else "")
    timeline.regrets = run.score.regrets
    for history, replayed, reply, score in zip(
        baseline.histories, run.calls, baseline.replies, run.score.calls, strict=True
    ):
        call = {
            "history": _change(timeline, history),
            "prompt": _change(timeline, replayed.prompt) | {"sources": list(replayed.sources)},
            "reply": timeline.numbers(reply),
            "tools": timeline.text(replayed.tools),
        }
        sizes = {"tokens": score.tokens, "original_tokens": score.original_tokens}
        timeline.calls.append(call | sizes | {"over_budget": score.tokens > run.budget})

    regretted = {regret.ref: regret.source for regret in run.score.regrets}
    for message, _ in (added for history in baseline.histories for added in history.added) if regretted else ():
        for part in message.parts:
            if part.ref in regretted:
                timeline.add_original(part.ref, regretted[part.ref], part.text)
    for ref, text in run.listings.items():
        timeline.add_original(ref, "The list of the folded steps", text)
    for made in run.records.values():
        if reason := getattr(made.record, "reason", ""):
            timeline.calls[made.call - 1]["collected"] = reason
        for move, item in zip(made.record.moves, made.items, strict=True):
            label = item_label(item.role, describe(item.call) if item.call else "", item.text)
            timeline.add_original(item.ref, label, item.text)
            key = (item.message, item.place, item.ref)
            timeline.add_move(key, move, made.call, label=label, step=item.step, index=made.offset + item.message)
    return timeline


def item_label(role: str, call: str, text: str) -> str:
    if call:
        return f"result of {call}" if role == "tool" else f"call {call}"
    return f"{role}: {' '.join(text[:_LABEL_CHARS].split())}{'…' if len(text) > _LABEL_CHARS else ''}"


def _change(timeline: Timeline, change: PromptChange) -> dict[str, Any]:
    return timeline.change(change.kept, (counted.message for counted in change.added))


def _clipped(text: str) -> str:
    """A browser stalls on megabytes in one block."""
    rest = len(text) - MAX_SHOWN_CHARS
    return text if rest <= 0 else f"{text[:MAX_SHOWN_CHARS]}\n[{rest:,} more characters are not on this page]"


def _image(attachment: Attachment) -> str | None:
    """Give an image that the message holds as a data URL. One that it links to is never loaded."""
    if attachment.data and attachment.media_type in _IMAGE_TYPES:
        with suppress(ValueError):
            if len(content := bytes_of(attachment.data)) <= MAX_IMAGE_BYTES:
                return f"data:{attachment.media_type};base64,{b64encode(content).decode()}"
    return None
