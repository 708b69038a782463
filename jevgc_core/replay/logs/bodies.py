"""The body of a request or of a response, in any provider's or framework's shape."""

from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages import PLAIN, to_json
from jevgc_core.messages.raw import blocks_of, dig
from jevgc_core.replay.logs.fields import opened, pick, pick_text, usage_in
from jevgc_core.replay.logs.kind import LoggedRequest
from jevgc_core.replay.logs.spellings import langchain_fields, plain_messages, system_messages

PROMPT_KEYS = ("messages", "input", "contents")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction", "config.system_instruction")
_STRANDS_BLOCKS = {"text", "toolUse", "toolResult", "reasoningContent", "image", "document", "cachePoint"}
_TOOLS_KEYS = ("tools", "functions", "config.tools", "toolConfig.tools")


def request_of(body: Any, response: Any = None, parameters: Any = None) -> LoggedRequest:
    """Read a call. `parameters` holds the fields of the request that were logged apart from its messages."""
    body, response = opened(body), opened(response)
    if not isinstance(body, dict) or "role" in body:
        body = {"messages": body}
    # OpenAI's Responses API repeats the request's fields in its answer.
    echoed = response if pick(response, "object") == "response" else None
    fields = {key: value for part in (echoed, parameters, body) if part for key, value in part.items() if value}

    logged = _messages_in(pick(body, *PROMPT_KEYS, "prompt", "prompts"))
    listed_tools = [message["content"] for message in logged if _is_tool_schema(message)]
    prompt = plain_messages([_with_blocks(message) for message in logged if not _is_tool_schema(message)])
    if not prompt:
        raise InputError("it has no messages")
    if not PLAIN.is_system(prompt[0]):
        prompt = [*system_in(fields), *prompt]
    reply = _reply_in(response)
    return LoggedRequest(
        prompt,
        reply,
        tools_in(fields) or listed_tools,
        pick_text(response, "model", "modelVersion", "model_version") or pick_text(fields, "model", "modelId"),
        usage=usage_in(response, *reply),
        response_id=pick_text(response, "id"),
        previous_response_id=pick_text(fields, "previous_response_id"),
    )


def system_in(body: Any) -> list[Any]:
    return system_messages(pick(body, *_SYSTEM_KEYS))


def tools_in(body: Any) -> list[Any]:
    tools = opened(pick(body, *_TOOLS_KEYS)) or []
    if isinstance(tools, dict):
        return [{name: tool} for name, tool in tools.items()]
    if not isinstance(tools, list):
        raise InputError('"tools" must be a list of tool schemas')
    return list(map(opened, tools))


def _messages_in(prompt: Any) -> list[Any]:
    match opened(prompt):
        case str(text) | [str(text)]:
            return [{"role": "user", "content": text}]
        case [[dict(), *_] as batch]:  # LangChain logs a batch of one
            return list(batch)
        case messages:
            return list(blocks_of(messages))


def _is_tool_schema(message: Any) -> bool:
    """Langfuse lists LangChain's tools after the prompt, as messages that answer no call."""
    match message:
        case {"role": "tool", "content": {"function": _} | {"name": _} | {"toolSpec": _}}:
            return not message.get("tool_call_id")
    return False


def _with_blocks(message: Any) -> Any:
    """Strands traces a message's blocks as JSON in a string, and gives results the role `tool`."""
    match message:
        case {"role": role, "content": str(text)} if text.startswith('[{"') and (
            blocks := _strands_blocks(opened(text))
        ):
            return {"role": "user" if role == "tool" else role, "content": blocks}
    return message


def _strands_blocks(logged: Any) -> list[Any]:
    """Give the blocks of Strands' format, or none if this is other data. Its traces spell thinking otherwise."""
    blocks = []
    for block in blocks_of(logged):
        match block:
            case {"type": "reasoning", "text": text}:
                blocks.append({"reasoningContent": {"reasoningText": {"text": text}}})
            case dict() if len(block) == 1 and block.keys() <= _STRANDS_BLOCKS:
                blocks.append(block)
            case _:
                return []
    return blocks


def _reply_in(response: Any) -> list[Any]:
    if not response:
        return []
    if langchain_fields(response):
        return plain_messages(response)
    match response:
        case str():
            return [{"role": "assistant", "content": response}]
        case [*calls] if all(dig(call, "toolName") for call in calls):  # the AI SDK's calls
            return [{"role": "assistant", "content": [{**call, "type": "tool-call"} for call in calls]}]
        case [*blocks] if not any(map(_is_message_or_item, blocks)):
            return [{"role": "assistant", "content": _strands_blocks(blocks) or blocks}]
        case [*items]:
            return [message for item in items for message in _reply_in(item)]
        case {"role": _, "tool_calls": str(as_json)}:
            return plain_messages(response | {"tool_calls": opened(as_json)})
        case {"role": _}:
            return plain_messages(response)
        case {"choices": [first, *_]} | {"candidates": [first, *_]} | {"generations": [first, *_]}:
            return _reply_in(first)
        case {"message": inner} | {"content": {"parts": _} as inner} | {"output": inner} if "call_id" not in response:
            return _reply_in(opened(inner))
        case {"content": _} | {"tool_calls": _} if "type" not in response:
            return _reply_in({"role": "assistant", **response})
        case {"text": str(text)}:
            return _reply_in(text)
        case {"type": str()}:  # an item of OpenAI's Responses API
            return [response]
    return _reply_in(to_json(response))  # a structured answer


def _is_message_or_item(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_whole = any(key in value for key in ("role", "message", "kwargs", "call_id", "summary"))
    return is_whole or langchain_fields(value) is not None
