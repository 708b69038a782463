"""A scripted stand-in for a model, so that the demo needs no key. It knows only what it is sent."""

import re
from collections.abc import Generator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from jevgc import JevGC

Plan = Generator[tuple[str, str, dict[str, str]], str, str]
"""Yields what to say and which tool to call, is sent the result as the model sees it, and returns the answer."""

SUSPECT = "jevgc_core/settings.py"
LEADS = (
    *("SettingsError", "budget_tokens", "load_settings", "os.environ", "JevGC("),
    *("InputError", "StoreError", "logger.", "settings.", "raise ", "except "),
)
FILES_PER_LEAD = 4


def triage() -> Plan:
    yield "I will look for the error's wording first.", "search_code", {"text": "unknown variable"}
    source = yield "It is raised while settings load.", "read_file", {"path": SUSPECT}
    seen = {SUSPECT}
    for lead in LEADS:
        found = yield f"Next, where {lead} is used.", "search_code", {"text": lead}
        paths = dict.fromkeys(re.findall(r"^(jevgc\S+\.py):", found, re.MULTILINE))
        for path in [path for path in paths if path not in seen][:FILES_PER_LEAD]:
            seen.add(path)
            yield f"{path} uses {lead}.", "read_file", {"path": path}
    report = yield "Is this behaviour tested?", "run_tests", {"path": "tests/core/test_settings.py"}
    wanted = {"ref": JevGC.span_id(source), "query": "unknown variable did you mean"}
    passage = yield "I need the exact line, and that file has left my context.", "recall", wanted

    line = next((line.strip() for line in passage.splitlines() if "unknown variable" in line), "(not found)")
    outcome = re.findall(r"\d+ (?:passed|failed|errors?)\b", report.strip().rpartition("\n")[2]) or ["no result"]
    return (
        f"Not a bug: the variable is misspelt, and {SUSPECT} refuses it on purpose.\n    {line}\n"
        f"The settings tests: {', '.join(outcome)}."
    )


class ScriptedModel(BaseChatModel):
    plan: Any

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *arguments: Any, **options: Any) -> ChatResult:
        last = messages[-1]
        try:
            text, tool, args = self.plan.send(last.text if last.type == "tool" else None)
            call_id = "call_" + JevGC.span_id(f"{tool}{args}")
            reply = AIMessage(text, tool_calls=[{"name": tool, "args": args, "id": call_id}])
        except StopIteration as answer:
            reply = AIMessage(answer.value)
        return ChatResult(generations=[ChatGeneration(message=reply)])
