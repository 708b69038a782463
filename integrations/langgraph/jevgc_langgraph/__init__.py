"""jev-gc for LangGraph graphs and LangChain agents."""

from jevgc.adapters import needs_extra

with needs_extra("langgraph"):
    from jevgc_langgraph.deep_agents import create_jev_deep_agent
    from jevgc_langgraph.middleware import JevMiddleware
    from jevgc_langgraph.node import JevContextNode

__all__ = ["JevContextNode", "JevMiddleware", "create_jev_deep_agent"]
