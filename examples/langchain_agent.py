"""A LangChain agent that reads more than its budget holds.

Run: python examples/langchain_agent.py [MODEL]    (such as anthropic:claude-sonnet-5-5; scripted if left out)
"""

import sys

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from jevgc import JevGC
from jevgc_langgraph import JevMiddleware


def read_log(day: int) -> str:
    """Read the shipping log of one day of the month."""
    return "\n".join(f"day {day}, {hour}:00: crate C{day}-{hour} cleared gate {hour % 7}" for hour in range(24))


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


calls = [AIMessage("", tool_calls=[{"name": "read_log", "args": {"day": d}, "id": f"c{d}"}]) for d in range(1, 31)]
model = sys.argv[1] if sys.argv[1:] else ScriptedModel(messages=iter([*calls, "Scripted answer: all days read."]))

gc = JevGC(budget_tokens=4000, store="sqlite://")
agent = create_agent(model, [read_log], middleware=[JevMiddleware(gc)])
state = agent.invoke({"messages": [("user", "Read the logs of days 1 to 30. Was any crate held up?")]})

stats = gc.stats()
print(state["messages"][-1].text)
print(f"{stats.calls} model calls sent {stats.tokens_sent:,} tokens in place of {stats.tokens_original:,}.")
