"""jev-gc for Pydantic AI agents."""

from jevgc.adapters import needs_extra

with needs_extra("pydantic-ai"):
    from jevgc_pydantic_ai.capability import JevCapability

__all__ = ["JevCapability"]
