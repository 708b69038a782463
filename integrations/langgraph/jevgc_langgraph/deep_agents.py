"""Deep Agents, where a middleware that has the name of a built-in one takes its place."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest

from jevgc import JevGC
from jevgc_langgraph.middleware import JevMiddleware

Middleware = AgentMiddleware[Any, Any, Any]


def create_jev_deep_agent(
    model: Any, tools: Sequence[Any] | None = None, *, gc: JevGC | None = None, summarizer: Any = None, **options: Any
) -> Any:
    """Call `deepagents.create_deep_agent`, with jev-gc in place of the summariser of the agent and of each subagent.

    Args:
        gc: The collector, with its store and the budget that each of the agents has.
        summarizer: A chat model, or a function from a text to a text, that summarises the oldest steps.
        options: Any other argument of `create_deep_agent`.
    """
    from deepagents import MemoryMiddleware, create_deep_agent
    from deepagents.backends import StateBackend
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    collector = JevMiddleware(gc, summarizer=summarizer)
    defaults: list[Middleware] = [_NoSummaries(), AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")]

    def with_collector(middleware: Sequence[Middleware]) -> list[Middleware]:
        by_name = {each.name: each for each in (*defaults, *middleware)}
        caching = by_name[AnthropicPromptCachingMiddleware.__name__]
        by_name[caching.name] = _CollectingAfter(caching, collector)
        return list(by_name.values())

    def subagent(spec: Mapping[str, Any]) -> Mapping[str, Any]:
        is_built_already = "runnable" in spec or "graph_id" in spec
        return spec if is_built_already else {**spec, "middleware": with_collector(spec.get("middleware", ()))}

    middleware = list(options.get("middleware") or ())
    if (memory := options.pop("memory", None)) is not None:
        # Deep Agents would add the memory after the collector, where nothing counts it.
        options["backend"] = options.get("backend") or StateBackend()
        middleware.insert(0, MemoryMiddleware(backend=options["backend"], sources=memory))
    options["middleware"] = with_collector(middleware)
    options["subagents"] = [subagent(spec) for spec in options.get("subagents") or ()]
    return create_deep_agent(model, tools, **options)


class _NoSummaries(Middleware):
    @property
    def name(self) -> str:
        return "SummarizationMiddleware"


class _CollectingAfter(Middleware):
    """Runs the prompt caching and then the collector, in the caching's place.

    Every subagent has that place, and by then the skills and the to-do list have added their text and tools.
    """

    def __init__(self, caching: Middleware, collector: JevMiddleware) -> None:
        self._caching, self._collector = caching, collector
        self.tools = collector.tools

    @property
    def name(self) -> str:
        return self._caching.name

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return self._caching.wrap_model_call(request, partial(self._collector.wrap_model_call, handler=handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await self._caching.awrap_model_call(request, partial(self._collector.awrap_model_call, handler=handler))
