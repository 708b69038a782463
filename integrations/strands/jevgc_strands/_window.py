"""Turning off the sliding window that Strands gives an agent whose maker chose no manager."""

from typing import Any

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.types.content import Message


class _IdleWindow(NullConversationManager):
    """Removes nothing, but saves the window's state: Strands refuses a session saved by another class of manager."""

    def __init__(self, window: SlidingWindowConversationManager) -> None:
        super().__init__()
        self._window, self.removed_message_count = window, window.removed_message_count

    def get_state(self) -> dict[str, Any]:
        return self._window.get_state()

    def restore_from_session(self, state: dict[str, Any]) -> list[Message] | None:
        restored = self._window.restore_from_session(state)
        self.removed_message_count = self._window.removed_message_count
        return restored


def stop_default_window(agent: Agent) -> None:
    """An agent does not record whether its manager was chosen, so the default is known by its settings."""
    manager = agent.conversation_manager
    if type(manager) is SlidingWindowConversationManager:
        default = SlidingWindowConversationManager()
        default.restore_from_session(manager.get_state())
        if vars(manager) == vars(default):
            agent.conversation_manager = _IdleWindow(manager)
