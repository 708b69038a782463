"""What OpenAI's two APIs share: the prompt cache and the errors."""

import re
from dataclasses import dataclass

from tests.providers.base import Server, require
from tests.providers.cache import HOUR, MINUTE, Segment
from tests.providers.content import count_media, readable, unmarked

LOOK_BACK = 20  # ends of messages
READ_BREAKPOINTS = 50
WRITE_SLOTS = 4
LIVES = {"30m": 30 * MINUTE, "12h": 12 * HOUR}
MODEL_MAXIMUM = "prompt tokens ({tokens}) exceed model maximum ({window})"  # OpenAI's models on Bedrock


@dataclass
class Entry:
    """A message or an item: its role, and each of its segments with the breakpoint on it, if any."""

    role: str
    parts: list[tuple[Segment, dict | None]]


class OpenAIServer(Server):
    """The request's `model` decides how it is cached. A subclass gives `entries`, and `PARAM` for its errors."""

    PARAM: str

    def takes_breakpoints(self, request):
        return bool(re.search(r"gpt-(5\.[6-9]|[6-9])", request.body["model"]))

    def usual_life(self, request):
        if self.takes_breakpoints(request):
            return LIVES["30m"]
        return 24 * HOUR if request.body.get("prompt_cache_retention") == "24h" else 5 * MINUTE

    def parts(self, head, content):
        """The segments of a message's content. A string is the same as one text part."""
        parts = [{"text": content}] if isinstance(content, str) else content or ()
        return [
            (
                self.segment([head, part.get("text", unmarked(part))], readable(part), count_media(part)),
                part.get("prompt_cache_breakpoint"),
            )
            for part in parts
        ]

    def segments(self, request):
        entries = [entry for entry in self.entries(request) if entry.parts]
        marked = [part for entry in entries if entry.role != "assistant" for part in entry.parts if part[1]]
        if self.takes_breakpoints(request):
            _place_breakpoints(entries, marked, request.body.get("prompt_cache_options", {}))
        else:
            unsupported = "prompt_cache_breakpoint and prompt_cache_options are not supported on this model"
            require(not marked and "prompt_cache_options" not in request.body, "breakpoints", unsupported)
        return [Segment(request.body["model"]), *(segment for entry in entries for segment, _ in entry.parts)]

    def error_body(self, refusal):
        error = {"message": str(refusal), "type": "invalid_request_error", "param": self.PARAM, "code": None}
        if refusal.rule == "too_large":
            error["code"] = "request_too_large"
        elif refusal.rule == "overflow" and self.overflow == "available context":
            error |= {"type": "exceed_context_size_error", "code": 400}
        elif refusal.rule == "overflow" and self.overflow != "model maximum":
            error["code"] = "context_length_exceeded"
        return {"error": error}


def _place_breakpoints(entries, marked, options):
    implicit = options.get("mode", "implicit") == "implicit"
    ttl = options.get("ttl", "30m")
    if implicit and (ends := _message_ends(entries)):
        ends[-1].life = LIVES[ttl]
        for segment in ends[-1 - LOOK_BACK :]:
            segment.readable = True
        if entries[_opening_length(entries) - 1].role == "system":
            ends[0].readable = True
    for _, marker in marked:
        valid = marker.get("mode") == "explicit" and marker.get("ttl", ttl) in LIVES
        require(valid, "breakpoints", f"Invalid prompt_cache_breakpoint: {marker}")
    for segment, _ in marked[:2] + marked[-READ_BREAKPOINTS:]:
        segment.readable = True
    slots = WRITE_SLOTS - 1 if implicit else WRITE_SLOTS
    for segment, marker in marked[-slots:]:
        segment.life = LIVES[marker.get("ttl", ttl)]


def _opening_length(entries):
    """How many entries the tools and the opening system messages take."""
    return next((at for at, entry in enumerate(entries) if entry.role not in ("tools", "system")), len(entries))


def _message_ends(entries):
    """Where the implicit breakpoint can be: after the opening system messages, a user message or a run of results."""
    opening, ends = _opening_length(entries), []
    for at, entry in enumerate(entries):
        ends_run = entry.role == "tool" and [after.role for after in entries[at + 1 : at + 2]] != ["tool"]
        if entry.role == "user" or ends_run or (entry.role == "system" and at == opening - 1):
            ends.append(entry.parts[-1][0])
    return ends
