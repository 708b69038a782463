"""jev-gc for loops in the manner of the AI SDK: one function that prepares each step."""

from jevgc_aisdk._prepare import PreparedStep, PrepareStep, jev_prepare_step

__all__ = ["PrepareStep", "PreparedStep", "jev_prepare_step"]
