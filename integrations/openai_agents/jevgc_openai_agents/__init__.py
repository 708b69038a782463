"""jev-gc for the OpenAI Agents SDK."""

from jevgc.adapters import needs_extra

with needs_extra("openai-agents"):
    from jevgc_openai_agents.agent import with_jev

__all__ = ["with_jev"]
