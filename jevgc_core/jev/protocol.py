"""Questions, answers and the interface of whatever answers them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeVar, runtime_checkable

from jevgc_core.errors import JevGCError

Content = str | Mapping[str, Any] | Sequence[Any]
"""Text, or JSON data that holds text."""

ErrorKind = Literal[
    "authentication",
    "billing",
    "configuration",
    "invalid_request",
    "firewall",
    "too_large",
    "overloaded",
    "connection",
    "timeout",
    "bad_reply",
    "client",
]


class JevError(JevGCError):
    """A request got no usable answer. The message holds no key and none of the content."""

    def __init__(self, message: str, kind: ErrorKind = "client", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


@dataclass(frozen=True)
class Noul:
    """A yes-or-no question. `criteria` may spell out "true" and "false"."""

    type: ClassVar[str] = "noul"
    instructions: Content | None = None
    criteria: Mapping[str, Content] | None = None


@dataclass(frozen=True)
class Choice:
    """Pick one option. `criteria` maps each option's name to its description, or to None."""

    type: ClassVar[str] = "choice"
    instructions: Content | None
    criteria: Mapping[str, Content | None]


@dataclass(frozen=True)
class Score:
    """Place the state on a scale. `criteria` lists the levels from low to high."""

    type: ClassVar[str] = "score"
    instructions: Content | None
    criteria: Sequence[Content]


@dataclass(frozen=True)
class NoulAnswer:
    noul: float
    """The chance of yes."""

    @property
    def confidence(self) -> float:
        return abs(2 * self.noul - 1)


@dataclass(frozen=True)
class ChoiceAnswer:
    choice: str
    probabilities: dict[str, float]
    confidence: float | None = None


@dataclass(frozen=True)
class ScoreAnswer:
    score: float
    """The mean level, from 0 to the number of levels less one."""
    probabilities: dict[int, float]
    confidence: float | None = None


Question = Noul | Choice | Score
Answer = NoulAnswer | ChoiceAnswer | ScoreAnswer
_A = TypeVar("_A", bound=Answer)


@dataclass(frozen=True)
class Ask:
    """Questions by id about one state. Jev never sees the ids."""

    state: Content
    questions: Mapping[str, Question]


@dataclass(frozen=True)
class Reply:
    """Answers by question id. In a flow some may be missing, when one of several requests failed."""

    answers: Mapping[str, Answer]
    cost_usd: float = 0.0
    input_tokens: int = 0
    model: str = ""

    def noul(self, question_id: str) -> NoulAnswer | None:
        return self._typed(question_id, NoulAnswer)

    def choice(self, question_id: str) -> ChoiceAnswer | None:
        return self._typed(question_id, ChoiceAnswer)

    def score(self, question_id: str) -> ScoreAnswer | None:
        return self._typed(question_id, ScoreAnswer)

    def _typed(self, question_id: str, kind: type[_A]) -> _A | None:
        answer = self.answers.get(question_id)
        return answer if isinstance(answer, kind) else None


@runtime_checkable
class JevClient(Protocol):
    """Jev, or any scorer that stands in for it. Both methods raise on failure."""

    def ask(self, state: Content, questions: Mapping[str, Question]) -> Reply: ...

    async def aask(self, state: Content, questions: Mapping[str, Question]) -> Reply: ...


def is_answer_to(question: Question, answer: Answer | None) -> bool:
    """Whether `answer` has the type and the range that `question` calls for."""
    match question, answer:
        case Noul(), NoulAnswer(noul):
            return 0 <= noul <= 1
        case Choice(_, options), ChoiceAnswer(choice, chances):
            return choice in options and all(name in options and 0 <= p <= 1 for name, p in chances.items())
        case Score(_, levels), ScoreAnswer(score):
            return 0 <= score <= len(levels) - 1
    return False
