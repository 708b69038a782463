"""Lists of tool schemas."""

import json

import pytest

from jevgc_core.messages import offered_tools

SHAPES = {
    "OpenAI chat": lambda tool: {"type": "function", "function": tool},
    "OpenAI custom": lambda tool: {"type": "custom", "custom": tool},
    "Anthropic": lambda tool: tool,
    "Responses namespace": lambda tool: {"type": "namespace", "name": "port", "tools": [tool]},
    "Bedrock": lambda tool: {"toolSpec": tool},
    "Gemini": lambda tool: {"functionDeclarations": [tool]},
    "Gemini in snake case": lambda tool: {"function_declarations": [tool]},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_tool_is_on_offer_by_its_name_alone(shape):
    tools = [shape({"name": "recall_order", "parameters": {"example": {"name": "recall"}}}), {"type": "web_search"}]
    offered = offered_tools(tools)
    assert offered.names == {"recall_order"}
    assert json.loads(offered.text) == tools


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    "flag",
    [
        {"defer_loading": True},
        {"extras": {"defer_loading": True}},
        {"providerOptions": {"anthropic": {"deferLoading": True}}},
    ],
)
def test_a_deferred_tool_takes_no_room(shape, flag):
    offered = offered_tools([shape({"name": "weigh", **flag}), shape({"name": "find", "defer_loading": False})])
    assert (offered.names, list(offered.deferred)) == ({"find"}, ["weigh"])
    assert "weigh" not in offered.text


def test_no_tools_take_no_room():
    assert offered_tools([]).text == offered_tools([{"name": "weigh", "defer_loading": True}]).text == ""


def test_objects_and_functions_have_names_too():
    types = pytest.importorskip("google.genai.types")

    def find():
        pass

    offered = offered_tools([types.Tool(function_declarations=[types.FunctionDeclaration(name="weigh")]), find])
    assert offered.names == {"weigh", "find"}
