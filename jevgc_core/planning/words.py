"""What the user and the agent said, sentence by sentence, and what each sentence is worth to the ledger."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from jevgc_core.conversation.history import Item, Step
from jevgc_core.digest import sentences
from jevgc_core.messages import Text, encode
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.worth import Detail
from jevgc_core.terms import terms

CORRECTION = 1200.0
SAID_ONCE = 1000.0
ROUTINE = 500.0
"""The worth of the user's words. All are above that of anything else."""
ANSWER = 13.0
"""The worth of the start of the agent's latest answer to the user."""
REMARK = 9.0
"""The same for what it says between calls."""

_LONG_MESSAGE_TOKENS = 250
_LONG_REPEAT_TOKENS = 40
_FULL_REMARK_BYTES = 70  # a shorter one says less
_ANSWER_TOKENS, _REMARK_TOKENS = 400, 60  # what stands this far into one is worth half
_BRIEF_REPLY_TOKENS = 12
_QUESTION_MARKS = ("?", "？", "؟")
_NEW_SHARE = 0.5
_ANNOUNCEMENT = 0.12  # a factor
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7ff]|\w+")  # in scripts without spaces, a character stands for a word
_FIGURE = re.compile(r"\d{3}")
_LIST_ITEM = re.compile(r"\s*(?:[-*•|]|\d+[.)])\s|\s*```")


def sentences_of(situation: Situation, item: Item) -> list[str]:
    return situation.memo.remembered(("sentences", item.ref), lambda: sentences(item.text))


def _details(situation: Situation, item: Item) -> Iterator[Detail]:
    """Give a text's sentences, as yet worth nothing. An item of a list stands under the line that opens the list."""
    heading, tokens_per_char = None, item.tokens / max(len(item.text), 1)
    for place, sentence in enumerate(sentences_of(situation, item)):
        under = heading if _LIST_ITEM.match(sentence) else None
        tokens = tokens_per_char * len(sentence) + (1 if place else 8)
        detail = Detail("sentence", item, 0, tokens, sentence, [place], under=under)
        if not under or sentence.rstrip("* ").endswith((":", "：")):
            heading = detail
        yield detail


def user_details(situation: Situation, steps: Sequence[Step], kept: Sequence[Step]) -> list[Detail]:
    """Rank the user's sentences in `steps`, best first. The `kept` steps show the rest of what the user said.

    A sentence is routine if later ones say nearly the same. Among the others the newer is worth more, so that a
    correction outlasts what it corrects.
    """
    wanted = {step.number for step in steps if step.user}
    spoken = sorted((step for step in {*steps, *kept} if step.user), key=lambda step: step.number)
    later_pairs: set[tuple[str, str]] = set()
    later_passages: set[tuple[str, ...]] = set()
    ranked: list[Detail] = []
    doubtful: list[Detail] = []
    for step in reversed([step for step in spoken if wanted and step.number >= min(wanted)]):
        for item in (item for item in reversed(step.user) if isinstance(item.part, Text)):
            details, is_long = list(_details(situation, item)), item.tokens > _LONG_MESSAGE_TOKENS
            texts = [detail.text for detail in details]
            # A sentence may mean something else elsewhere, so only its whole message or a long passage repeats it.
            passages = [tuple(texts[max(at - 3, 0) : at + 4] if is_long else texts) for at in range(len(texts))]
            for detail, passage in zip(reversed(details), reversed(passages), strict=True):
                pairs = situation.memo.remembered(("pairs", detail.text), partial(_word_pairs, detail.text))
                is_new = len(pairs - later_pairs) >= len(pairs) * _NEW_SHARE
                later_pairs |= pairs
                if step.number in wanted and not (item.tokens > _LONG_REPEAT_TOKENS and passage in later_passages):
                    is_once = is_new and not _may_be_routine(detail, len(details), is_long)
                    detail.worth = SAID_ONCE if is_once else ROUTINE + is_new
                    ranked.append(detail)
                    doubtful += [detail] if is_new and not is_once else []
            later_passages.update(passages)
    _lift_corrections(doubtful, ranked, situation.history.user_steps[:1])
    for place, detail in enumerate(ranked):
        detail.worth += 1 / (2 + place)
    return sorted(ranked, key=lambda detail: -detail.worth)


def _word_pairs(sentence: str) -> set[tuple[str, str]]:
    return set(pairwise(["", *_WORD.findall(sentence.lower()), ""]))


def _may_be_routine(sentence: Detail, sentences: int, is_long: bool) -> bool:
    """Tell whether it is a mere question, or lies in the middle of a long message, which is likely pasted."""
    if is_long:
        return 2 <= sentence.places[0] < sentences - 3
    return sentence.text.endswith(_QUESTION_MARKS) and not _FIGURE.search(sentence.text)


def _lift_corrections(doubtful: Sequence[Detail], all_details: Sequence[Detail], first: Sequence[Step]) -> None:
    """Lift a sentence that returns to a rare word of an earlier one, so that it lasts as long.

    The first message stays for good, so what returns to that comes before all else.
    """
    words = {detail: set(terms(detail.text)) for detail in all_details}
    counts = Counter(word for found in words.values() for word in found)
    opening = {word for step in first for item in step.user for word in terms(item.text[:2000])}
    earlier: set[str] = set()
    doubted = set(doubtful)
    for detail in reversed(all_details):
        rare = {word for word in words[detail] if counts[word] <= 3}
        if not rare.isdisjoint(opening) and detail.item.tokens <= _LONG_MESSAGE_TOKENS:
            detail.worth = CORRECTION
        elif detail in doubted and not (rare.isdisjoint(earlier) and rare.isdisjoint(opening)):
            detail.worth = SAID_ONCE
        if detail.worth >= SAID_ONCE:
            earlier |= rare


def agent_details(
    situation: Situation, steps: Sequence[Step], changing: Collection[int], least: float
) -> Iterator[Detail]:
    """Give the agent's sentences. One that announces a call says little, unless its step is among the `changing`."""
    announcing = _announcing_openings(situation)
    for step in steps:
        worth = REMARK * situation.fading(step.number)
        if not step.results:
            worth = ANSWER * situation.fading(step.number, by_turns=False)
        if worth < least and not step.user:
            continue
        for item in step.reply:
            if not (isinstance(item.part, Text) and item.text):
                continue
            if step.results:
                asides = None if step.number in changing else announcing
                yield from _remark(_details(situation, item), worth, least, asides)
            else:
                is_answered_briefly = 0 < sum(reply.tokens for reply in step.user) <= _BRIEF_REPLY_TOKENS
                yield from _answer(list(_details(situation, item)), worth, is_answered_briefly)


def _remark(
    details: Iterable[Detail], worth: float, least: float, announcing: Collection[tuple[str, ...]] | None
) -> Iterator[Detail]:
    """Prefer the first full sentences, which tell what the last result showed."""
    depth = 0.0
    for detail in details:
        faded = worth / (1 + depth / _REMARK_TOKENS)
        if faded < least:
            return
        share = min(len(encode(detail.text)) / _FULL_REMARK_BYTES, 1) ** 2
        if detail.text.startswith("```") or (announcing is not None and _is_aside(detail.text, announcing)):
            share *= _ANNOUNCEMENT
        detail.worth = faded * share
        depth += detail.tokens * max(share, 0.3)
        yield detail


def _answer(details: Sequence[Detail], worth: float, is_answered_briefly: bool) -> Iterator[Detail]:
    """Prefer the start. A reply such as "the second one" needs the end too, which it answers."""
    depth, rest = 0.0, sum(detail.tokens for detail in details)
    for detail in details:
        rest -= detail.tokens
        detail.worth = worth / (1 + depth / _ANSWER_TOKENS) * (_ANNOUNCEMENT if detail.text.startswith("```") else 1)
        if is_answered_briefly:
            detail.worth = max(detail.worth, 2 * worth / (1 + (rest / _REMARK_TOKENS) ** 2))
            if detail is details[-1] and detail.text.endswith(_QUESTION_MARKS):
                detail.worth = 2 * ANSWER
        depth += detail.tokens
        yield detail


def _is_aside(sentence: str, announcing: Collection[tuple[str, ...]]) -> bool:
    return _opening(sentence) in announcing or sentence.endswith((":", "：", "?"))


def _opening(sentence: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(sentence.lower(), 0, 30)[:2])


def _announcing_openings(situation: Situation) -> set[tuple[str, ...]]:
    """Find the words that often open the agent's last sentence before a call, such as "Let me"."""
    texts = (item for step in situation.history.steps[-40:] if step.results for item in step.reply)
    said = (sentences_of(situation, item) for item in texts if isinstance(item.part, Text))
    counts = Counter(_opening(found[-1]) for found in said if found)
    return {opening for opening, count in counts.items() if count >= 3}
