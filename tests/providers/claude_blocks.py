"""A request to Claude as a list of blocks, and the rules that tie blocks together."""

import itertools
from dataclasses import dataclass, field

from tests.providers.base import require
from tests.providers.content import blocks_in, readable

MAX_BREAKPOINTS = 4
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
THINKING = ("thinking", "redacted_thinking")


@dataclass
class Block:
    """A tool definition or a content block, in the Anthropic API's shape, without its cache markers."""

    role: str  # tools, system, user or assistant
    path: str
    data: dict
    markers: list[str] = field(default_factory=list)  # the `ttl` of each marker on it or inside it
    passing: bool = False  # it is in a system message that the next user message clears
    cleared: bool = False

    @property
    def kind(self):
        return None if self.role == "tools" else self.data.get("type")

    @property
    def in_messages(self):
        return self.path.startswith("messages")

    @property
    def deferred(self):
        return self.role == "tools" and bool(self.data.get("defer_loading"))

    @property
    def text(self):
        return "" if self.kind in ("tool_use", *SERVER_CALLS, *THINKING) else readable(self.data)

    @property
    def takes_marker(self):
        empty = self.kind == "text" and not self.data["text"]
        return not (empty or self.kind in THINKING or self.deferred or self.passing)


def since_compaction(blocks):
    """The blocks without the messages' content before the last compaction, which the API ignores."""
    compactions = [at for at, block in enumerate(blocks) if block.kind == "compaction" and block.data.get("content")]
    start = max(compactions, default=0)
    return [block for at, block in enumerate(blocks) if at >= start or not block.in_messages]


def references(data):
    """The names of the tools that a block refers to."""
    found = [part for part in blocks_in(data) if part.get("type") == "tool_reference"]
    return [part.get("tool_name") or part["name"] for part in found]


def unloaded_tools(blocks):
    unloaded = {block.data["name"] for block in blocks if block.deferred}
    for block in blocks:
        for change in block.data.get("tool_changes") or [block.data] if block.in_messages else ():
            if change.get("type") == "tool_removal":
                unloaded.update(references(change))
            else:
                unloaded.difference_update(references(change))
    return unloaded


def check_filled(blocks):
    for block in blocks:
        parts = block.data.get("content", ()) if block.kind == "tool_result" else [block.data]
        blank = any(part.get("type") == "text" and not part["text"].strip() for part in parts)
        require(not blank, "empty", f"{block.path}: text content blocks must contain non-whitespace text")
        require(parts or not block.data.get("is_error"), "empty", f"{block.path}: an error cannot be empty")
        if block.kind == "compaction":
            require(block.data.get("content") != "", "empty", f"{block.path}: compaction content cannot be empty")


def check_markers(blocks):
    lives = [ttl for block in blocks for ttl in block.markers]
    too_many = f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. Found {len(lives)}."
    require(len(lives) <= MAX_BREAKPOINTS, "breakpoints", too_many)
    require(set(lives) <= {"5m", "1h"}, "breakpoints", "cache_control.ttl: Input should be '5m' or '1h'")
    out_of_order = "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    require(("5m", "1h") not in itertools.pairwise(lives), "breakpoints", out_of_order)
    for block in blocks:
        if block.markers:
            require(block.takes_marker, "breakpoints", f"{block.path}: cache_control cannot be set on this block")
            require(len(set(block.markers)) == 1, "breakpoints", f"{block.path}: cache_control has two ttl values")


def check_deferred_tools(blocks):
    tools = [block for block in blocks if block.role == "tools"]
    all_deferred = tools and all(tool.deferred for tool in tools)
    require(not all_deferred, "deferred", "At least one tool must have defer_loading=false.")
    names = {tool.data.get("name") for tool in tools}
    for block in blocks:
        referred = references(block.data) if block.in_messages else ()
        for name in referred:
            require(name in names, "deferred", f"Tool reference '{name}' not found in available tools")
        if referred and block.kind == "tool_result":
            mixed = "Tool definitions/code execution functions cannot be mixed with other content"
            require(len(referred) == len(block.data["content"]), "deferred", mixed)


def check_server_calls(blocks):
    """Returns the server calls that are still running at the end."""
    running, programmatic = set(), set()
    for role, group in itertools.groupby((block for block in blocks if block.in_messages), lambda block: block.role):
        turn = list(group)
        if role == "assistant":
            programmatic = _follow_assistant_turn(turn, running)
        elif role == "user" and running:
            for block in turn:
                require(block.kind == "tool_result", "server_tools", _unanswered(running))
                if block.data["tool_use_id"] in programmatic:
                    only_text = all(part["type"] == "text" for part in block.data["content"])
                    require(only_text, "caller", f"{block.path}: a result for code must be text")
    return running


def _follow_assistant_turn(turn, running):
    """Updates `running`, and returns the ids of the calls that code made."""
    waiting, programmatic = set(running), set()
    for block in turn:
        if program := (block.data.get("caller") or {}).get("tool_id"):
            require(program in running, "caller", f"{block.path}: source tool `{program}` not found")
            programmatic.add(block.data.get("id"))
        if block.kind in SERVER_CALLS:
            running.add(block.data["id"])
        elif answered := block.data.get("tool_use_id"):
            orphan = f"{block.path}: unexpected `tool_use_id` found in `{block.kind}` blocks: {answered}."
            require(answered in running, "server_tools", orphan)
            running.remove(answered)
    require(programmatic or not waiting & running, "server_tools", _unanswered(waiting & running))
    return programmatic


def _unanswered(ids):
    return f"Server tool use with id {', '.join(sorted(ids))} was found without a corresponding result block."


def check_citations(sent, shown):
    """Citations number the documents, and apart from them the search results, across all that was `sent`."""
    parts = [part for block in sent if block.in_messages for part in blocks_in(block.data)]
    for kind in ("document", "search_result"):
        sources = [part for part in parts if part.get("type") == kind]
        for block in shown:
            for citation in block.data.get("citations") or () if block.kind == "text" else ():
                if (index := citation.get(f"{kind}_index")) is not None:
                    require(index < len(sources), "citation", f"{block.path}: Invalid {kind} index {index}.")
                    if citation["type"] == "char_location":
                        quoted = citation["cited_text"].strip() in readable(sources[index])
                        require(quoted, "citation", f"{block.path}: the cited text is not in document {index}.")
