"""A prompt cache, and the bill on the wire. Neither uses the product's code, which they are there to check."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

MINUTE = 60
HOUR = 3600
PIECE = 512  # characters: how finely an unchanged prefix is found inside a block


class Clock:
    """Seconds that pass only when a test says so. Give the same one to the server and to the collector."""

    def __init__(self, now=0.0):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


@dataclass
class Segment:
    """A block of the prompt as the model sees it. Two prompts share a prefix while their `content` is equal."""

    content: object
    tokens: int = 0
    media: int = 0  # how many images and files it holds
    life: float | None = None  # the seconds that an entry ending here is to live, if this is a breakpoint
    readable: bool = False  # whether the provider looks for an entry that ends here


class Prefix(NamedTuple):
    digest: bytes
    tokens: int
    ends: Segment | None  # None in the middle of a segment


@dataclass(frozen=True)
class Billed:
    """What one request is billed for. Each count after the first of a side is a part of an earlier one."""

    input_tokens: int = 0
    cache_reads: int = 0
    cache_writes: int = 0
    long_cache_writes: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0

    @property
    def uncached(self):
        return self.input_tokens - self.cache_reads - self.cache_writes

    def cost(self, tariff):
        """The input's cost in tokens at the plain price."""
        short_writes = self.cache_writes - self.long_cache_writes
        writes = short_writes * tariff.cache_write + self.long_cache_writes * tariff.long_cache_write
        dearer = tariff.dearer_above is not None and self.input_tokens > tariff.dearer_above
        factor = tariff.dearer_factor if dearer else 1
        return (self.uncached + self.cache_reads * tariff.cache_read + writes) * factor


def prefixes_of(segments):
    prefixes, hashed, tokens = [], hashlib.sha256(), 0
    for segment in segments:
        content = json.dumps(segment.content, sort_keys=True).encode()
        for start in range(0, len(content), PIECE):
            hashed.update(content[start : start + PIECE])
            if start + PIECE < len(content):
                share = (start + PIECE) / len(content)
                prefixes.append(Prefix(hashed.digest(), tokens + int(segment.tokens * share), None))
        tokens += segment.tokens
        prefixes.append(Prefix(hashed.digest(), tokens, segment))
    return prefixes


class PromptCache:
    """Entries of at least `minimum` tokens. A write that is to outlive `usual_life` is billed as long-lived."""

    def __init__(self, minimum):
        self.minimum = minimum
        self._entries = {}  # digest -> (when it was last written or read, its life)

    def clear(self):
        self._entries.clear()

    def use_breakpoints(self, prefixes, now, usual_life):
        """The tokens read, written and written long-lived, where entries end only at breakpoints."""
        ends = [prefix for prefix in prefixes if prefix.ends]
        readable = [prefix for prefix in ends if prefix.ends.readable]
        breakpoints = [(prefix, prefix.ends.life) for prefix in ends if prefix.ends.life]
        return self._use(readable, breakpoints, now, usual_life)

    def use_every_prefix(self, prefixes, now, usual_life, life):
        """The same, where every prefix of every request is an entry."""
        return self._use(prefixes, [(prefix, life) for prefix in prefixes], now, usual_life)

    def _use(self, readable, breakpoints, now, usual_life):
        hit = next((prefix for prefix in reversed(readable) if self._life_of(prefix, now)), None)
        read = written_to = long_to = hit.tokens if hit else 0
        if hit:  # shorter entries are renewed only if they are still breakpoints
            self._entries[hit.digest] = now, self._life_of(hit, now)
        for prefix, life in breakpoints:
            if prefix.tokens >= self.minimum:
                self._entries[prefix.digest] = now, self._life_of(prefix, now) or life
                written_to = max(written_to, prefix.tokens)
                if life > usual_life:
                    long_to = written_to
        return read, written_to - read, long_to - read

    def _life_of(self, prefix, now):
        """The life of the entry that ends with this prefix, or None if there is none or it has expired."""
        used, life = self._entries.get(prefix.digest, (now, None))
        return life if life and now - used <= life else None
