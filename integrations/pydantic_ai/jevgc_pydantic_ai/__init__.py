"""jev-gc for Pydantic AI agents."""
