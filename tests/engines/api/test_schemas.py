"""Gemini, Moonshot and Ollama each take only a part of JSON Schema."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routines.core.transcript import ToolSpec
from routines.engines.wires.schemas import portable

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"place": {"properties": {"town": {"const": "Ayr"}}, "required": ["town", "gone"]}},
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "where": {"$ref": "#/$defs/place", "description": "The port."},
        "seats": {"type": ["integer", "null"], "exclusiveMinimum": 0},
        "when": {"type": "string", "anyOf": [{"format": "date"}, {"enum": ["now"]}]},
        "pair": {"type": "array", "items": [{"type": "number"}, {"type": "number"}]},
    },
}
PLAIN = {
    "where": {
        "type": "object",
        "description": "The port.",
        "properties": {"town": {"type": "string", "enum": ["Ayr"]}},
        "required": ["town"],
    },
    "seats": {"type": "integer", "description": "(exclusiveMinimum: 0)"},
    "when": {
        "anyOf": [{"type": "string", "description": '(format: "date")'}, {"type": "string", "enum": ["now"]}]
    },
    "pair": {"type": "array", "items": {"type": "number"}},
}


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        ("gemini/gemini-helium", True),
        ("moonshot/kimi-k3.2-flash", True),
        ("ollama/qwen3", True),
        ("openrouter/moonshotai/kimi-k2", True),
        ("deepseek/deepseek-flash", False),
    ],
)
async def test_a_schema_is_made_plain_only_for_models_that_need_it(ask, provider, model, plain):
    await ask(model, tools=[ToolSpec("book", "Book it.", SCHEMA)])
    sent = provider.requests[0].body["tools"][0]["function"]["parameters"]
    assert sent == ({"type": "object", "properties": PLAIN} if plain else SCHEMA)


async def test_gemini_gets_no_schema_for_a_tool_without_arguments(ask, provider):
    await ask("gemini/gemini-helium", tools=[ToolSpec("now", "Tell the time.", {"type": "object"})])
    assert provider.requests[0].body["tools"][0]["function"] == {
        "name": "now",
        "description": "Tell the time.",
    }


def check(node):
    if "anyOf" in node:
        assert list(node) == ["anyOf"]
    else:
        assert node.keys() <= {"type", "description", "enum", "properties", "required", "items"}
        assert node["type"] != "null" and ("items" in node) is (node["type"] == "array")
        assert set(node.get("required", ())) <= set(node.get("properties", ()))
    for each in (*node.get("anyOf", ()), *node.get("properties", {}).values(), node.get("items")):
        if each:
            check(each)


def nodes(inner):
    several = st.lists(inner, max_size=2)
    keywords = {"anyOf": several, "allOf": several, "oneOf": several, "items": inner | several}
    keywords |= {"properties": st.dictionaries(st.sampled_from("ab"), inner), "required": st.just(["a"])}
    return st.fixed_dictionaries({}, optional=keywords)


LEAVES = [
    True,
    {},
    {"$ref": "#"},
    {"$ref": "#/properties/a"},
    {"type": ["array", "null"]},
    {"enum": [1, "a"]},
]


@given(st.recursive(st.sampled_from(LEAVES), nodes, max_leaves=8))
def test_any_schema_becomes_plain_and_stays_small_even_if_it_refers_to_itself(node):
    tool = portable(ToolSpec("a", "", {"properties": {"a": node}}), plain=True)
    check(tool.parameters)
    assert len(json.dumps(tool.parameters)) < 50_000


def test_an_enum_without_a_type_is_written_once():
    tool = portable(ToolSpec("a", "", {"properties": {"a": {"enum": list("xyz")}}}), plain=True)
    assert tool.parameters["properties"]["a"] == {"type": "string", "enum": list("xyz")}
