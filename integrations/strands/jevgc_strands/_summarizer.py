"""A Strands model as a summarizer."""

import asyncio
from typing import Any

from strands.models import Model

from jevgc.adapters import class_names

_ON_BOTO = {"BedrockModel", "SageMakerAIModel"}


def summarizer_of(model: Any) -> Any:
    """Call the model by itself, with no agent around it, so that nothing reaches the user's stream or callbacks."""
    if not isinstance(model, Model):
        return model

    async def summarize(prompt: str) -> str:
        events = model.stream([{"role": "user", "content": [{"text": prompt}]}])
        deltas = [event["contentBlockDelta"]["delta"] async for event in events if "contentBlockDelta" in event]
        return "".join(delta.get("text", "") for delta in deltas)

    def on_own_loop(prompt: str) -> str:
        return asyncio.run(summarize(prompt))

    # boto's client blocks a thread of its loop, and the agent would wait for that even after the deadline.
    return on_own_loop if class_names(model) & _ON_BOTO else summarize
