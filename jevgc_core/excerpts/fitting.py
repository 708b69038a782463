"""Fit a digest to its size: whole pieces, and after them the names that only the omitted lines hold."""

from collections.abc import Callable, Sequence

from jevgc_core.excerpts import weights
from jevgc_core.excerpts.outline import NO_PARENT, Focus, Part, values_in
from jevgc_core.excerpts.ranking import Ranking

_SLACK = 1.4  # ranking goes a little past the size, in case the pieces count fewer tokens than guessed


def fit(
    parts: Sequence[Part],
    focus: Focus,
    tokens: float,
    count: Callable[[str], int],
    compose: Callable[[list[str]], str] = "".join,
    *,
    visible: str = "",
    price: float = 0.0,
    least: float = 0.0,
) -> str:
    """The best of all parts, each rendered and then all composed, in at most `tokens`.

    What the prompt shows anyway in `visible` is not repeated, and nothing is kept that buys less than `price` a token
    once there are `least` tokens.
    """
    known = values_in(visible)
    names = _best_names(
        parts,
        focus,
        known,
        tokens * (weights.NAMES_SHARE_OF_PAGE if parts and parts[0].lead else weights.NAMES_SHARE),
        price,
    )
    named = sum(_name_cost(name) for _, name in names)
    ranking = Ranking(parts, focus, known | {name for _, name in names}, tokens * _SLACK - named)
    for number in dict.fromkeys(number for number, _ in names):
        ranking.introduce(number)  # names say little without their source
    ranking.fill(price, max(least, named * weights.LINES_PER_NAME))
    for number, part in reversed(list(enumerate(parts))):
        if part.under != NO_PARENT and ranking.starts[part.under] in ranking.chosen:
            ranking.introduce(number)

    room, best = tokens - named, None
    for attempt in range(12):
        chosen: list[list[int]] = [[] for _ in parts]
        for piece, cost in ranking.chosen.items():
            if cost <= room:
                number = ranking.owners[piece]
                chosen[number].append(piece - ranking.starts[number])
        texts = [part.outline.render(sorted(c)) if c else "" for part, c in zip(parts, chosen, strict=True)]
        introduced = [(n, name) for n, name in names if parts[n].under == NO_PARENT or chosen[parts[n].under]]
        text = compose(_with_names(parts, texts, introduced))
        size = count(text)
        if size <= tokens:
            best = text
            if attempt or size > 0.88 * tokens or ranking.spent <= room:
                break
        elif best is not None:
            break
        room = min(room, ranking.spent) + (tokens - size) * 0.9 - tokens * 0.03 * attempt - 2
        if size > tokens and (attempt > 1 or room < 0.3 * tokens):
            names = names[: len(names) * 2 // 3]
    return compose([""] * len(parts)) if best is None else best


def _name_cost(name: str) -> float:
    return 1.5 + len(name) / 4.5


def _best_names(
    parts: Sequence[Part], focus: Focus, known: set[str], room: float, price: float
) -> list[tuple[int, str]]:
    """(part, name), best first. Each name goes with the part that counts most."""
    homes: dict[str, tuple[float, int]] = {}
    for number, part in enumerate(parts):
        for name in part.outline.names if part.names else ():
            if name not in known:
                gain = weights.NAME_USED if name in focus.used else weights.NAME_PATH if "/" in name else 1.0
                density = weights.NAME * part.weight * part.outline.rarity[name] * gain / _name_cost(name)
                homes[name] = max(homes.get(name, (0.0, 0)), (density, number))
    scored = [(-density, name) for name, (density, _) in homes.items() if density >= price]
    best, taken = [], [0] * len(parts)
    for _, name in sorted(scored):
        number = homes[name][1]
        if taken[number] < weights.NAMES_PER_TEXT:
            taken[number] += 1
            room -= _name_cost(name)
            if room < 0:
                break
            best.append((number, name))
    return best


def _with_names(parts: Sequence[Part], texts: list[str], names: Sequence[tuple[int, str]]) -> list[str]:
    shown, listed = "\n".join(texts), set()
    for number, name in sorted(names, key=lambda entry: -len(entry[1])):
        if name not in shown:  # `a.b` also shows in `a.b.c`
            shown += f" {name}"
            listed.add((number, name))
    for number in {number for number, _ in listed}:
        own = ", ".join(name for name in parts[number].outline.names if (number, name) in listed)
        texts[number] += f"\n(also names {own})" if texts[number] else f"(names {own})"
    return texts
