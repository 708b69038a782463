"""Claude's rules, the same on the Anthropic API and on Bedrock: blocks, bound thinking and the prompt cache."""

import hashlib
import itertools
import json
from dataclasses import dataclass

from tests.providers.base import THOUGHT, Call, Message, Server, count_tokens, require, text_of

BINDING_BETA = "thinking-binding-controls-2026-08-01"
MAX_BREAKPOINTS = 4
LOOK_BACK = 20


@dataclass
class Block:
    """A tool definition or a content block, in the Anthropic API's shape, without its cache marker."""

    role: str  # tools, system, user or assistant
    path: str
    data: dict
    marked: bool = False

    @property
    def kind(self):
        return self.data.get("type")

    @property
    def text(self):
        return text_of(self.data.get("content")) if self.kind == "tool_result" else self.data.get("text", "")

    @property
    def tokens(self):
        if self.role == "tools":
            return count_tokens(json.dumps(self.data))
        if self.kind == "tool_use":
            return count_tokens(self.data["name"] + json.dumps(self.data["input"]))
        return count_tokens(self.data.get("thinking", self.text))

    def chained(self, digest):
        return hashlib.sha256(json.dumps([digest, self.role, self.data], sort_keys=True).encode()).hexdigest()


class ClaudeServer(Server):
    """`thinking` is True (adaptive), "manual" or False. `enforce_binding=False` is an older account.

    A subclass gives `blocks`, `settings` (the request's thinking object and betas) and `render`.
    """

    CALL_RUNS_ARE_ONE_POSITION = True

    def __init__(self, script, *, enforce_binding=True, min_cache_tokens=512, **options):
        super().__init__(script, **options)
        self.enforce_binding, self.min_cache_tokens = enforce_binding, min_cache_tokens
        self.cache = set()  # never expires; clear it to play an idle hour
        self._bindings = {}  # signature -> (digest of its prefix, the signatures before it)

    def read(self, request):
        messages = request.messages
        for block in self.blocks(request):
            if block.role == "tools":
                request.tools[block.data["name"]] = block.data
            elif block.kind == "tool_result":
                messages.append(Message("tool", block.text, call_id=block.data["tool_use_id"]))
            else:
                if not messages or messages[-1].role != block.role:
                    messages.append(Message(block.role))
                messages[-1].text += block.text
                if block.kind == "tool_use":
                    messages[-1].calls.append(Call(block.data["name"], block.data["input"], block.data["id"]))
                elif block.kind == "thinking":
                    messages[-1].thinking.append(block.data.get("signature"))

    def check(self, request):
        blocks, sent = self.blocks(request), request.body["messages"]
        require(sent and sent[0]["role"] == "user", "roles", "A conversation must start with a user message.")
        require(sent[-1]["role"] != "assistant", "roles", "The conversation must end with a user message.")
        for index, message in enumerate(sent):
            require(message["content"], "empty", f"messages.{index}: all messages must have non-empty content")
        for block in blocks:
            _check_filled(block)
        ids = [call.id for message in request.messages for call in message.calls]
        require(len(ids) == len(set(ids)), "pairing", "`tool_use` ids must be unique")
        marks = sum(block.marked for block in blocks)
        too_many = f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. Found {marks}."
        require(marks <= MAX_BREAKPOINTS, "breakpoints", too_many)
        self._check_thinking(request, blocks)

    def answer(self, request, reply):
        blocks = [block for block in self.blocks(request) if block.path not in request.dropped_thinking]
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.args} for call in reply.calls]
        manual = self.settings(request)[0].get("type") == "enabled"
        if reply.thinks and not (manual and _current_turn(request)):  # manual mode thinks once a turn
            signature = self.new_id("signature")
            *_, (_, digest, earlier) = _prefixes(blocks)
            self._bindings[signature] = digest, earlier
            content.insert(0, {"type": "thinking", "thinking": THOUGHT, "signature": signature})
        self._use_cache(request, blocks)
        uncached = sum(block.tokens for block in blocks) - request.cache_read - request.cache_write
        return self.render(request, content, "tool_use" if reply.calls else "end_turn", uncached)

    def _check_thinking(self, request, blocks):
        thinking, betas = self.settings(request)
        no_beta = "thinking.block_binding: Extra inputs are not permitted"
        require("block_binding" not in thinking or BINDING_BETA in betas, "beta", no_beta)
        manual = thinking.get("type") == "enabled"  # only on models that do not bind thinking
        if manual and (turn := _current_turn(request)):
            unthought = "When `thinking` is enabled, a final `assistant` message must start with a thinking block."
            require(turn[0].thinking, "reasoning", unthought)
        on_mismatch = thinking.get("block_binding", {}).get("prefix_mismatch_behavior")
        enforced = not manual and (self.enforce_binding or on_mismatch)
        for block, digest, earlier in _prefixes(blocks):
            if block is None:
                break
            invalid = f"{block.path}: Invalid `signature` in `thinking` block."
            signature = block.data.get("signature")
            require(signature in self._bindings and block.data["thinking"] == THOUGHT, "signature", invalid)
            bound_digest, bound_earlier = self._bindings[signature]
            unbroken = not earlier or bound_earlier[-len(earlier) :] == earlier
            if enforced and (request.dropped_thinking or digest != bound_digest or not unbroken):
                mismatch = (
                    f"{invalid} The block is bound to a different conversation. Remove the block, or set "
                    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                )
                require(on_mismatch == "drop_block", "binding", mismatch)
                request.dropped_thinking.append(block.path)

    def _use_cache(self, request, blocks):
        digest, tokens, position = "", 0, 0
        prefixes, breakpoints = [], []
        for before, block in itertools.pairwise([None, *blocks]):
            in_run = before and before.kind == block.kind and block.kind in ("tool_use", "tool_result")
            position += not (in_run and self.CALL_RUNS_ARE_ONE_POSITION)
            digest, tokens = block.chained(digest), tokens + block.tokens
            prefixes.append((position, digest, tokens))
            if block.marked and tokens >= self.min_cache_tokens:
                breakpoints.append((position, digest, tokens))
        hits = [
            size
            for at, prefix, size in prefixes
            if prefix in self.cache and any(size <= limit and end - at < LOOK_BACK for end, _, limit in breakpoints)
        ]
        request.cache_read = max(hits, default=0)
        request.cache_write = max((size for *_, size in breakpoints), default=0) - request.cache_read
        self.cache.update(prefix for _, prefix, _ in breakpoints)


def _prefixes(blocks):
    """Each thinking block, then None for the next one, with its prefix's digest and the signatures before it."""
    deferred = {block.data["name"]: block for block in blocks if block.data.get("defer_loading")}
    digest, earlier = "", ()
    for block in blocks:
        if block.kind == "thinking":
            yield block, digest, earlier
            earlier += (block.data.get("signature"),)
        elif not block.data.get("defer_loading"):
            digest = block.chained(digest)
            for part in block.data["content"] if block.kind == "tool_result" else ():
                if part.get("tool_name") in deferred:  # a deferred tool joins the prefix where it is referred to
                    digest = deferred[part["tool_name"]].chained(digest)
    yield None, digest, earlier


def _current_turn(request):
    """The assistant messages of the tool loop being answered. Text beside a result does not end the loop."""
    turn = []
    for message in request.messages:
        if message.role == "assistant":
            turn = [*turn, message] if message.calls else []
    return turn


def _check_filled(block):
    parts = block.data.get("content", ()) if block.kind == "tool_result" else [block.data]
    blank = any(part.get("type") == "text" and not part["text"].strip() for part in parts)
    require(not blank, "empty", f"{block.path}: text content blocks must contain non-whitespace text")
    require(parts or not block.data.get("is_error"), "empty", f"{block.path}: content cannot be empty if `is_error`")
