"""The texts that stand for hidden ones after each record, worked out from the records alone."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from jevgc_core.conversation.records import Change, Collection, Page, Rewrite, Tier
from jevgc_core.tokens import estimate_tokens


class StandIns(NamedTuple):
    digests: tuple[Change, ...] = ()
    pages: tuple[Page, ...] = ()
    """Of the ledger."""
    digest_tokens: int = 0
    ledger_tokens: int = 0


def stand_ins_after(records: Iterable[Rewrite]) -> dict[str, StandIns]:
    """Give them by the id of each record. The empty id stands for no record."""
    after, count = {"": StandIns()}, cache(estimate_tokens)
    for record in records:
        digests, pages, _, _ = after.get(record.parent, StandIns())
        changed = {(change.message, change.place) for change in record.changes}
        folded = {move.ref for move in record.moves if move.after == Tier.COLD}
        digests = (
            *(old for old in digests if (old.message, old.place) not in changed and old.ref not in folded),
            *(change for change in record.changes if change.form == "excerpts"),
        )
        if isinstance(record, Collection):
            pages = (*(page for page in pages if page.first_step < record.start), *record.pages)
        digest_tokens = sum(count(digest.text) for digest in digests)
        after[record.id] = StandIns(digests, pages, digest_tokens, sum(count(page.text) for page in pages))
    return after
