import json

import pytest
from langchain_core.tools import tool as langchain_tool
from mcp.types import Tool as McpTool
from strands import tool as strands_tool

from jevgc import InputError, JevSearch, load_catalog
from jevgc_core.search.catalog import MAX_ITEMS
from tests.search.helpers import TOOLS, names

SCHEMA = {"type": "object", "properties": {"postcode": {"type": "string"}}}
LABEL = {"name": "locate", "description": "Find a place."}


def locate(postcode: str) -> str:
    """Find a place."""
    return postcode


SPECS = {
    "plain": {**LABEL, "parameters": SCHEMA},
    "params": {**LABEL, "params": {"postcode": "where"}},
    "names": {**LABEL, "params": ["postcode"]},
    "openai": {"type": "function", "function": {**LABEL, "parameters": SCHEMA}},
    "responses": {"type": "function", **LABEL, "parameters": SCHEMA},
    "anthropic": {**LABEL, "input_schema": SCHEMA},
    "bedrock": {"toolSpec": {**LABEL, "inputSchema": {"json": SCHEMA}}},
    "mcp": {**LABEL, "inputSchema": SCHEMA},
    "mcp object": McpTool(**LABEL, input_schema=SCHEMA),
    "langchain": langchain_tool(locate),
    "strands": strands_tool(locate),
    "function": locate,
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_every_kind_of_spec_is_found_by_its_parameter(spec):
    (hit,) = JevSearch([*TOOLS, spec]).search("postcode").hits
    assert (hit.name, hit.description) == ("locate", "Find a place.")
    assert list(hit.item.parameters["properties"]) == ["postcode"]
    assert hit.item.original is spec


def test_nested_and_self_containing_schemas():
    schema = {"type": "object", "properties": {"rows": {"items": {"anyOf": [{"enum": ["kelvin", 3]}]}}}}
    schema["properties"]["again"] = schema
    assert names(JevSearch([*TOOLS, {"name": "x", "parameters": schema}]).search("kelvin")) == ["x"]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([TOOLS[0], {"description": "x"}], "item 2 .* has no name"),
        ([TOOLS[0], TOOLS[0]], "repeats the name 'get_forecast'"),
        ("tools.json", "must be a list"),
        ([{"name": "x", "parameters": 3}], "parameters of 'x'"),
        ([{"name": str(n)} for n in range(MAX_ITEMS + 1)], "at most 20,000"),
    ],
)
def test_bad_catalogs(items, message):
    with pytest.raises(InputError, match=message):
        JevSearch(items)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("content", [TOOLS, {"tools": TOOLS}])
def test_catalog_files(tmp_path, encoding, content):
    (tmp_path / "c.json").write_text(json.dumps(content, indent=1), encoding, newline="\r\n")
    assert load_catalog(tmp_path / "c.json") == TOOLS


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No such file"), ("[\n{,", "line 2"), ("{}", "JSON array"), ("[1]", "item 1")]
)
def test_bad_catalog_files(tmp_path, content, message):
    if content:
        (tmp_path / "c.json").write_text(content)
    with pytest.raises(InputError, match=rf"c\.json.*{message}"):
        load_catalog(tmp_path / "c.json")
