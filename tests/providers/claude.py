"""Claude, the same on the Anthropic API and on Bedrock: what the model sees, bound thinking and the prompt cache."""

import hashlib
import itertools
import json

from tests.providers import claude_blocks
from tests.providers.base import Call, Message, Server, require
from tests.providers.cache import HOUR, MINUTE, Segment
from tests.providers.claude_blocks import SERVER_CALLS, references, since_compaction
from tests.providers.content import count_media

BINDING_BETA = "thinking-binding-controls-2026-08-01"
INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
LOOK_BACK = 20


class ClaudeServer(Server):
    """`thinking` is True (adaptive), "manual" or False. `enforce_binding=False` is an older account.

    A subclass gives `blocks`, `settings` (the request's model, betas and fields, as the Anthropic API names them)
    and `render`.
    """

    CALL_RUNS_ARE_ONE_POSITION = True

    def __init__(self, script, *, enforce_binding=True, min_cache_tokens=512, **options):
        super().__init__(script, min_cache_tokens=min_cache_tokens, **options)
        self.enforce_binding = enforce_binding
        self._bindings = {}  # signature -> (digest of its prefix, the signatures before it)

    def read(self, request):
        blocks, messages = since_compaction(self.blocks(request)), request.messages
        request.unloaded = claude_blocks.unloaded_tools(blocks)
        for block in blocks:
            if block.role == "tools":
                request.tools[block.data.get("name") or block.data["type"]] = block.data
            elif definition := _defined_by(block):
                request.added[definition["name"]] = definition
            elif block.kind == "tool_result":
                messages.append(Message("tool", block.text, call_id=block.data["tool_use_id"]))
            elif not block.cleared:
                if not messages or messages[-1].role != block.role:
                    messages.append(Message(block.role))
                messages[-1].text += block.text
                if block.kind == "tool_use":
                    messages[-1].calls.append(Call(block.data["name"], block.data["input"], block.data["id"]))
                elif block.kind == "thinking":
                    messages[-1].thinking.append(block.data.get("signature"))

    def check(self, request):
        sent = self.blocks(request)
        blocks = since_compaction(sent)
        for index, message in enumerate(request.body["messages"]):
            filled = message.get("content") or message.get("output_config")
            require(filled, "empty", f"messages.{index}: all messages must have non-empty content")
        running = claude_blocks.check_server_calls(blocks)
        _check_roles(blocks, paused=bool(running))
        ids = [block.data["id"] for block in blocks if block.kind in ("tool_use", *SERVER_CALLS)]
        require(len(ids) == len(set(ids)), "pairing", "`tool_use` ids must be unique")
        claude_blocks.check_markers(sent)
        claude_blocks.check_filled(sent)
        claude_blocks.check_deferred_tools(blocks)
        claude_blocks.check_citations(sent, blocks)
        no_beta = "tool_addition: a tool_definition needs the inline tools beta"
        require(not request.added or INLINE_TOOLS_BETA in self.settings(request)["betas"], "beta", no_beta)
        require(not request.added.keys() & request.tools.keys(), "deferred", "Tool names must be unique.")
        self._check_thinking(request, blocks)

    def segments(self, request):
        settings = self.settings(request)
        shown = [block for block in self._kept(request) if not (block.deferred or block.cleared)]
        segments, positions = [], []
        for before, block in itertools.pairwise([None, *shown]):
            segment = self._segment(request, block)
            if not before:
                segment.content = [settings["model"], segment.content]
            if block.in_messages and not (before and before.in_messages):
                segment.content = [_message_settings(settings), segment.content]
            if block.markers:
                segment.life = HOUR if "1h" in block.markers else 5 * MINUTE
            in_run = before and before.kind == block.kind and block.kind in ("tool_use", "tool_result")
            step = 0 if in_run and self.CALL_RUNS_ARE_ONE_POSITION else 1
            positions.append(step + (positions[-1] if positions else 0))
            segments.append(segment)
        nearest_marker = None
        for position, segment in zip(reversed(positions), reversed(segments), strict=True):
            if segment.life:
                nearest_marker = position
            segment.readable = nearest_marker is not None and nearest_marker - position < LOOK_BACK
        return segments

    def takes_breakpoints(self, request):
        return True

    def reserved_tokens(self, request):
        return self.settings(request).get("max_tokens", 0) if self.overflow == "context limit" else 0

    def loaded_by(self, blocks):
        return set(references(list(blocks)))

    def thinks(self, request, reply):
        manual = self.settings(request).get("thinking", {}).get("type") == "enabled"
        return super().thinks(request, reply) and not (manual and _current_turn(request))  # manual: once a turn

    def answer(self, request, reply):
        content = list(reply.blocks)
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for call in reply.calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args, **call.fields})
        if reply.thinks:
            signature = self.new_id("signature")
            *_, (_, digest, earlier) = _prefixes(self._kept(request))
            self._bindings[signature] = digest, earlier
            content.insert(0, {"type": "thinking", "thinking": self.thought, "signature": signature})
        return self.render(request, content, "tool_use" if reply.calls else "end_turn")

    def _kept(self, request):
        return [block for block in since_compaction(self.blocks(request)) if block.path not in request.dropped_thinking]

    def _segment(self, request, block):
        content = [block.role, block.data]
        if block.kind in claude_blocks.THINKING:
            return Segment(content, self.thought_tokens)
        if block.role == "tools" or _defined_by(block):
            return self.segment(content, json.dumps(block.data))
        if block.kind in ("tool_use", *SERVER_CALLS):
            return self.segment(content, block.data["name"] + json.dumps(block.data["input"]))
        referred = [] if block.kind == "tool_removal" else references(block.data)
        loaded = [request.tools[name] for name in referred if request.tools.get(name, {}).get("defer_loading")]
        text = block.text + "".join(map(json.dumps, loaded))
        return self.segment([*content, loaded], text, count_media(block.data))

    def _check_thinking(self, request, blocks):
        settings = self.settings(request)
        thinking = settings.get("thinking", {})
        no_beta = "thinking.block_binding: Extra inputs are not permitted"
        require("block_binding" not in thinking or BINDING_BETA in settings["betas"], "beta", no_beta)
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
            require(signature in self._bindings and block.data.get("thinking") == self.thought, "signature", invalid)
            bound_digest, bound_earlier = self._bindings[signature]
            unbroken = not earlier or bound_earlier[-len(earlier) :] == earlier
            if enforced and (request.dropped_thinking or digest != bound_digest or not unbroken):
                mismatch = (
                    f"{invalid} The block is bound to a different conversation. Remove the block, or set "
                    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                )
                require(on_mismatch == "drop_block", "binding", mismatch)
                request.dropped_thinking.append(block.path)


def _defined_by(block):
    return block.data["tool"].get("definition") if block.kind == "tool_addition" else None


def _message_settings(settings):
    """The settings whose change loses the cache of the messages, though not of the tools and the system prompt."""
    thinking = {key: value for key, value in settings.get("thinking", {}).items() if key != "block_binding"}
    effort = settings.get("output_config", {}).get("effort")
    return [settings.get("tool_choice") or {"type": "auto"}, effort, thinking]


def _check_roles(blocks, paused):
    turns = [block for block in blocks if block.in_messages]
    roles = [role for role, _ in itertools.groupby(block.role for block in turns)]
    for before, role, after in zip([None, *roles], roles, [*roles[1:], None], strict=False):
        misplaced = "role 'system' must follow a 'user' message, and precede an 'assistant' message or end the array"
        require(role != "system" or (before == "user" and after != "user"), "system", misplaced)
    opened = turns and (roles[0] == "user" or turns[0].kind == "compaction")
    require(opened, "roles", "A conversation must start with a user message.")
    require(roles[-1] != "assistant" or paused, "roles", "The conversation must end with a user message.")
    for block in turns:
        allowed = block.role == "system" and block.kind == "text"
        require(allowed or not block.passing, "system", f"{block.path}: clear_at is only for a system message's text")


def _prefixes(blocks):
    """Each thinking block, then None for the next one, with its prefix's digest and the signatures before it."""
    deferred = {block.data["name"]: block.data for block in blocks if block.deferred}
    hashed, earlier = hashlib.sha256(), ()
    for block in blocks:
        if block.kind == "thinking":
            yield block, hashed.digest(), earlier
            earlier += (block.data.get("signature"),)
        elif not block.deferred:  # a deferred tool joins the prefix where it is referred to
            loaded = [deferred.get(name) for name in references(block.data)] if block.in_messages else []
            hashed.update(json.dumps([block.role, block.data, block.passing, loaded], sort_keys=True).encode())
    yield None, hashed.digest(), earlier


def _current_turn(request):
    """The assistant messages of the tool loop being answered. Text beside a result does not end the loop."""
    turn = []
    for message in request.messages:
        if message.role == "assistant":
            turn = [*turn, message] if message.calls else []
    return turn
