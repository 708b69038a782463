"""Asking Jev typed questions, in a way that cannot hurt the agent."""

from jevgc_core.jev.health import JevStats, RequestRecord
from jevgc_core.jev.judge import Asking, Judge
from jevgc_core.jev.protocol import (
    Answer,
    Ask,
    Choice,
    ChoiceAnswer,
    JevClient,
    JevError,
    Noul,
    NoulAnswer,
    Question,
    Reply,
    Score,
    ScoreAnswer,
)
from jevgc_core.jev.relevance import judge_relevance, rerank
from jevgc_core.jev.routes import Route, connect, resolve_route
from jevgc_core.jev.settings import JevSettings, Limits
from jevgc_core.jev.sizing import jev_tokens

__all__ = [
    "Answer",
    "Ask",
    "Asking",
    "Choice",
    "ChoiceAnswer",
    "JevClient",
    "JevError",
    "JevSettings",
    "JevStats",
    "Judge",
    "Limits",
    "Noul",
    "NoulAnswer",
    "Question",
    "Reply",
    "RequestRecord",
    "Route",
    "Score",
    "ScoreAnswer",
    "connect",
    "jev_tokens",
    "judge_relevance",
    "rerank",
    "resolve_route",
]
