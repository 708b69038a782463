"""jev-gc for Strands Agents."""

from jevgc.adapters import needs_extra

with needs_extra("strands"):
    from jevgc_strands._hooks import JevHooks

__all__ = ["JevHooks"]
