"""Rewrites a tool's schema into forms that a provider takes. Calls are checked against the whole one."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from routines.core.transcript import ToolSpec
from routines.engines.wires.wire import Json

DEEPEST = 10  # well within the 30 of Moonshot's validator, walle
MOST_REFERENCES = 200  # writing each one out could otherwise make a small schema huge

_VARIANTS = ("oneOf", "anyOf", "allOf")
_ANY_TYPE = ("string", "number", "boolean", "object")
_IMPLIED = {"properties": "object", "items": "array", "prefixItems": "array"}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_HINTS = (
    "enum format pattern default minimum maximum exclusiveMinimum exclusiveMaximum multipleOf "
    "minLength maxLength minItems maxItems"
)


def portable(tool: ToolSpec, *, plain: bool) -> ToolSpec:
    """Return the tool with the arguments of all its variants in one list, as Anthropic and Moonshot demand.

    `plain` also keeps to the few keywords that Gemini, Moonshot and Ollama all understand.
    """
    schema = {key: value for key, value in tool.parameters.items() if key not in _VARIANTS}
    for variant in (each for key in _VARIANTS for each in tool.parameters.get(key) or ()):
        if isinstance(variant, dict) and variant.get("properties"):
            schema["properties"] = variant["properties"] | schema.get("properties", {})
    if plain:
        schema = _Simplifier(tool.parameters).simple(schema | {"type": "object"}, 0)
    return replace(tool, parameters=schema)


class _Simplifier:
    """Writes references out and gives each node one type. Limits move into its description."""

    def __init__(self, root: Json) -> None:
        self._root, self._references = root, itertools.count()

    def simple(self, node: Any, depth: int) -> Json:
        choices: list[Json] = []
        for form in self._forms(node, depth):
            for choice in self._typed(form, depth):
                if choice not in choices:
                    choices.append(choice)
        return {"anyOf": choices} if len(choices) > 1 else choices[0] if choices else {"type": "string"}

    def _forms(self, node: Any, depth: int) -> Iterator[Json]:
        """Yield each alternative that a node allows, with its references and `allOf` merged in."""
        node = dict(node) if isinstance(node, dict) else {}
        parts = [self._target(node.pop("$ref"))] if "$ref" in node else []
        parts += _listed(node.pop("allOf", None))
        options = _listed(node.pop("anyOf", None)) + _listed(node.pop("oneOf", None))
        if depth >= DEEPEST or not (parts or options):
            yield node
            return
        for part in parts:
            options += _listed(part.get("anyOf")) + _listed(part.get("oneOf"))
            node = _merged({key: part[key] for key in part if key not in ("anyOf", "oneOf")}, node)
        for option in options or [{}]:
            yield from self._forms(_merged(node, option), depth + 1)

    def _target(self, reference: Any) -> Json:
        if next(self._references) >= MOST_REFERENCES or not str(reference).startswith("#"):
            return {"type": "object"}
        return referenced(self._root, reference) or {}

    def _typed(self, node: Json, depth: int) -> Iterator[Json]:
        if "const" in node:
            node = node | {"enum": [node["const"]]}
        values = node["enum"] if isinstance(node.get("enum"), list) else []
        implied = [kind for key, kind in _IMPLIED.items() if key in node]
        implied = implied or [_TYPES.get(type(value), "null") for value in values]
        kinds = node.get("type") or list(dict.fromkeys(implied)) or _ANY_TYPE
        for kind in kinds if isinstance(kinds, list | tuple) else [kinds]:
            if kind not in _TYPES.values():
                continue
            typed: Json = {"type": kind}
            if kind == "string" and (
                words := [value for value in values if value and isinstance(value, str)]
            ):
                typed["enum"] = words
            hints = [key for key in _HINTS.split() if node.get(key) is not None and key not in typed]
            said = "; ".join(f"{key}: {json.dumps(node[key], ensure_ascii=False)}" for key in hints)
            if description := f"{node.get('description') or ''} {said and f'({said})'}".strip():
                typed["description"] = description
            yield typed | self._inside(kind, node if depth < DEEPEST else {}, depth + 1)

    def _inside(self, kind: str, node: Json, depth: int) -> Json:
        if kind == "array":
            items = node.get("prefixItems") or node.get("items")
            return {"items": self.simple({"anyOf": items} if isinstance(items, list) else items, depth)}
        if kind != "object" or not isinstance(node.get("properties"), dict):
            return {}
        properties = {name: self.simple(each, depth) for name, each in node["properties"].items()}
        required = [name for name in properties if name in _required(node)]
        return {"properties": properties} | ({"required": required} if required else {})


def referenced(root: Json, reference: str) -> Json | None:
    """Return the part of a schema that a `$ref` such as `#/$defs/item` points to."""
    target: Any = root
    for step in reference.split("/")[1:]:
        steps = {str(i): each for i, each in enumerate(target)} if isinstance(target, list) else target
        target = steps.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(steps, dict) else None
    return target if isinstance(target, dict) else None


def _listed(nodes: Any) -> list[Json]:
    return [node for node in nodes if isinstance(node, dict)] if isinstance(nodes, list) else []


def _required(node: Json) -> list[Any]:
    return node["required"] if isinstance(node.get("required"), list) else []


def _merged(first: Json, second: Json) -> Json:
    both = first | second | {"required": _required(first) + _required(second)}
    if all(isinstance(each.get("properties"), dict) for each in (first, second)):
        both["properties"] = first["properties"] | second["properties"]
    return both
