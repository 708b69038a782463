"""What a lookup without `thread` means, and how it is kept from the conversations of strangers."""

from typing import NamedTuple

from jevgc_core.conversation.history import Anchor
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.metering import Receipt
from jevgc_core.conversation.records import Pin, Rehydration, Rewrite
from jevgc_core.conversation.retired import made_for
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import InputError


class UnnamedConversation(NamedTuple):
    """The conversation that a `JevGC` last collected without a name. Strangers may share its thread."""

    thread: str
    anchor: Anchor
    """How far its history has come."""
    is_one_of_several: bool = False

    @classmethod
    def after(cls, receipt: Receipt, known: "UnnamedConversation | None") -> "UnnamedConversation":
        """Give the conversation of a model call, which either goes on from the known one or is another."""
        if known is None:
            return cls(receipt.thread, receipt.entry.anchor)
        goes_on = receipt.thread == known.thread and receipt.previous and receipt.previous.anchor == known.anchor
        return cls(receipt.thread, receipt.entry.anchor, known.is_one_of_several or not goes_on)

    def select_in(self, thread: Thread) -> None:
        """Make this conversation the thread's newest branch, which is the one that lookups and pins go by."""
        if thread.branches:
            own = self._branch_of(thread)
            thread.branches.remove(own)
            thread.branches.insert(0, own)

    def check_owns(self, thread: Thread, ref: str) -> None:
        """Raise `KeyError` unless the ref is one of this conversation's."""
        if not (thread.branches or thread.records):
            return
        own = self._branch_of(thread)
        if ref in own.history.items or ref in own.listings:
            return
        for record in made_for(own.history, thread.retired):
            if ref == record.listing or any(move.ref == ref for move in record.moves):
                return
        raise KeyError(f"thread {thread.name!r} has no span_id {ref!r}")

    def check_is_alone(self, thread: Thread) -> None:
        """Raise `InputError` if deleting the thread would take another conversation's originals with it."""
        holders = [record for record in thread.records.values() if isinstance(record, Rewrite | Pin | Rehydration)]
        if not holders:
            return
        history = self._branch_of(thread).history
        released = {record.id for record in made_for(history, thread.retired)}
        if not all(record.id in released or history.starts_with(record.anchor) for record in holders):
            raise InputError(
                "Nothing was deleted, since other conversations without a name open with the same words and share "
                f"this thread. forget({thread.name!r}) deletes them all, and thread= keeps new ones apart."
            )

    def _branch_of(self, thread: Thread) -> Layout:
        for layout in thread.branches:
            if layout.history.starts_with(self.anchor):
                return layout
        raise InputError(f"This conversation has no name and is no longer in memory: pass thread={thread.name!r}")
