"""A Strands model as a summarizer."""

from typing import Any

from strands.models import Model


def summarizer_of(model: Any) -> Any:
    """Call the model by itself, with no agent around it, so that nothing reaches the user's stream or callbacks."""
    if not isinstance(model, Model):
        return model

    async def summarize(prompt: str) -> str:
        events = model.stream([{"role": "user", "content": [{"text": prompt}]}])
        deltas = [event["contentBlockDelta"]["delta"] async for event in events if "contentBlockDelta" in event]
        return "".join(delta.get("text", "") for delta in deltas)

    return summarize
