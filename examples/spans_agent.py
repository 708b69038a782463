"""Feed the collector from OpenTelemetry spans alone. The agent is scripted, and no key is needed.

python examples/spans_agent.py
"""

import json

from opentelemetry.sdk.trace import TracerProvider

from jevgc import JevGC

provider = TracerProvider()
gc = JevGC(store="sqlite://")
gc.attach_to_tracer_provider(provider)


def get_invoice(number: int) -> None:
    """A tool, with the span that an instrumented framework would give it."""
    lines = [{"goods": goods, "amount": number % 97 * 11 + place} for place, goods in enumerate(["cocoa", "valves"])]
    invoice = {"invoice": number, "supplier": "Maersk" if number == 4521 else "Hapag", "lines": lines}
    with provider.get_tracer("agent").start_as_current_span("execute_tool get_invoice") as span:
        span.set_attribute("gen_ai.operation.name", "execute_tool")
        span.set_attribute("gen_ai.tool.name", "get_invoice")
        span.set_attribute("gen_ai.tool.call.arguments", json.dumps({"number": number}))
        span.set_attribute("gen_ai.tool.call.result", json.dumps(invoice))


for number in range(4500, 4600):
    get_invoice(number)
    gc.build_context(task="Go through the open invoices", budget_tokens=1500)

print(gc.build_context(task="Reconcile invoice 4521", budget_tokens=1500))

best = gc.search_cold("Maersk")[0]
print(f"A search for Maersk finds {best.span_id} ({best.tier}): {gc.rehydrate(best.span_id)}")
for finding in gc.analyze_regret(baseline_output="Maersk sent that one.", evicted_output="I cannot tell."):
    print(f"Regret: {finding.span_id} held {finding.terms}, and left because: {finding.reason}")
stats = gc.stats()
print(f"{stats.collections} collections in {stats.calls} calls saved about {stats.tokens_saved_estimate} tokens.")
