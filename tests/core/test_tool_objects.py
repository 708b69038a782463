import pytest
import strands
from langchain_core.tools import tool as langchain_tool
from openai.types import FunctionDefinition

from jevgc import InputError, JevGC
from jevgc_core.tokens import estimate_tokens


def get_forecast(city: str):
    pass


get_forecast.__doc__ = "The weather forecast for a city. " * 50


@pytest.mark.parametrize("wrap", [lambda function: function, langchain_tool, strands.tool])
@pytest.mark.parametrize("keyed", [False, True])
def test_a_tool_object_counts_as_its_schema(wrap, keyed):
    gc, messages, tool = JevGC(), [{"role": "user", "content": "Will it snow?"}], wrap(get_forecast)
    view = gc.collect(messages, "t", tools={"get_forecast": tool} if keyed else [tool])
    assert view.tokens > estimate_tokens(get_forecast.__doc__)
    assert gc.stats().failures == 0


def test_a_keyed_object_of_an_sdk_counts_as_its_fields():
    gc, messages = JevGC(), [{"role": "user", "content": "Will it snow?"}]
    fields = {"name": "get_forecast", "description": get_forecast.__doc__}
    as_object = gc.collect(messages, "t", tools={"get_forecast": FunctionDefinition(**fields)})
    assert as_object.tokens == gc.collect(messages, "t", tools=[fields]).tokens


@pytest.mark.parametrize(
    ("tools", "words"),
    [({"x": object()}, "tool 'x' .* not object"), ({"x": None}, "tool 'x' .* not NoneType"), (5, "tools .* not int")],
)
def test_what_is_no_tool_is_named(tools, words):
    with pytest.raises(InputError, match=words):
        JevGC().collect([{"role": "user", "content": "Will it snow?"}], "t", tools=tools)
