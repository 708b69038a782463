import json

DESCRIPTIONS = {
    "get_forecast": "Weather forecast for a city",
    "send_email": "Send an email message to a recipient",
    "pauseCampaign": "Pause advertising on Meta",
    "create_invoice": "Bill a customer",
    "refund_payment": "Return money for an order",
    "book_flight": "Reserve an airline seat",
    "translate_text": "Put prose into another language",
    "resize_image": "Scale a picture",
    "run_query": "Execute SQL against the warehouse",
    "play_song": "Start some music",
}
TOOLS = [{"name": name, "description": description} for name, description in DESCRIPTIONS.items()]


def numbered(count, description="Handles widget kind {0}"):
    return [{"name": f"tool_{n}", "description": description.format(n)} for n in range(count)]


def names(result):
    return [hit.name for hit in result.hits]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def step(name, result="done", call_id="c1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps({})}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]
