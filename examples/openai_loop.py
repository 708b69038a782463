"""A plain loop on the OpenAI client. It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another server."""

import json

from openai import BadRequestError, OpenAI

from jevgc import JevGC
from jevgc_aisdk import jev_prepare_step

ACTIONS = {
    "get_forecast": "Get the weather forecast for a city",
    "send_email": "Send an email to a person",
    "book_flight": "Book a flight to a city",
    "create_invoice": "Create an invoice for a customer",
    "refund_payment": "Refund the payment for an order",
    "translate_text": "Translate a text into another language",
}
PARAMETERS = {"type": "object", "properties": {"subject": {"type": "string"}}, "required": ["subject"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": PARAMETERS}}
    for name, description in ACTIONS.items()
]


def run_tool(name, arguments):
    """A stand-in for your own tools."""
    return f"{name} succeeded for {json.loads(arguments)['subject']}"


def ask(step):
    try:
        return client.chat.completions.create(model="gpt-5.2", messages=step.messages, tools=step.tools)
    except BadRequestError as error:
        return ask(step.retry(error))


client = OpenAI()
prepare = jev_prepare_step(TOOLS, top_k=2, gc=JevGC(budget_tokens=32_000))
messages = [{"role": "user", "content": "What is the weather forecast for Oslo?"}]
while True:
    step = prepare(messages=messages)
    print("Tools:", ", ".join(step.active_tools))
    reply = ask(step).choices[0].message
    messages.append(reply)
    if not reply.tool_calls:
        break
    for call in reply.tool_calls:
        name, arguments = call.function.name, call.function.arguments
        result = step.answer(name, arguments) or run_tool(name, arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print("Answer:", reply.content)
