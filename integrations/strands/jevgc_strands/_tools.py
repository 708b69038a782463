"""The tools that the hooks add to an agent."""

import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from strands import Agent
from strands.tools import PythonAgentTool
from strands.types.tools import ToolResult, ToolSpec, ToolUse

from jevgc import SettingsError
from jevgc.adapters import ToolAnswer

Schema = Mapping[str, Any]
Answer = Callable[[Agent, str, Mapping[str, Any]], Awaitable[ToolAnswer]]


class _JevTool(PythonAgentTool):
    """Bound to its agent: the parallel nodes of a graph overwrite each other's `invocation_state["agent"]`."""

    def __init__(self, agent: Agent, schema: Schema, answer: Answer) -> None:
        spec: ToolSpec = {
            "name": schema["name"],
            "description": schema["description"],
            "inputSchema": {"json": deepcopy(schema["parameters"])},
        }
        super().__init__(schema["name"], spec, self._run)
        self.agent, self._answer = weakref.ref(agent), answer

    async def _run(self, use: ToolUse, /, *_: Any, **__: Any) -> ToolResult:
        agent, arguments = self.agent(), use["input"] if isinstance(use["input"], Mapping) else {}
        answer = ToolAnswer("The agent that this tool belongs to is gone.")
        if agent:
            answer = await self._answer(agent, self.tool_name, arguments)
        content: list[Any] = [{"text": answer.text}]
        for media_type, data in answer.images:
            content.append({"image": {"format": media_type.removeprefix("image/"), "source": {"bytes": data}}})
        return {"toolUseId": use["toolUseId"], "status": "success", "content": content}


def is_free(agent: Agent, name: str) -> bool:
    """Tell whether no tool of the application's has this name."""
    return isinstance(agent.tool_registry.registry.get(name), _JevTool | None)


def add_tools(agent: Agent, tools: Sequence[Schema], answer: Answer) -> None:
    """Strands would silently replace a tool of the same name. Only ours, handed down by another agent, may go."""
    for schema in tools:
        taken = agent.tool_registry.registry.get(schema["name"])
        if isinstance(taken, _JevTool) and taken.agent() is agent:
            raise SettingsError("The agent already has a JevHooks. Give it only one.")
        if taken and not isinstance(taken, _JevTool):
            raise SettingsError(
                f"The agent already has a tool named {schema['name']!r}, which JevHooks needs. Rename that tool, "
                "or, for the recall tool, rename ours with JevGC(recall_tool_name=...)"
            )
    for schema in tools:
        agent.tool_registry.register_tool(_JevTool(agent, schema, answer))
