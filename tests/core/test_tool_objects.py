import pytest
import strands
from langchain_core.tools import tool as langchain_tool

from jevgc import JevGC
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
