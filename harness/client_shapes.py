"""Writes the client's types from the service's own: `python -m harness.client_shapes`."""

from typing import get_args

from pydantic.json_schema import models_json_schema

from harness.paths import ROOT
from service.domain.events import STORED_TYPES, StoredEvent, StreamEvent
from service.publish.fleet.boxes import BoxStatus
from service.reports.shapes import Comparison, CrewBalance, FloorMap, Summary
from service.web.api.routes import ModelDescription

SHAPES = ROOT / "client/workface_client/shapes.py"
ROUTES = (Summary, CrewBalance, FloorMap, Comparison, ModelDescription, BoxStatus)
HEAD = '''"""The JSON that the service sends. Times are ISO 8601 text in UTC.

Written from the service's own shapes by `python -m harness.client_shapes`.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict
'''
PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def literal(values):
    return f"Literal[{', '.join(map(repr, values))}]".replace("'", '"')


def annotation(schema):
    if schema in (True, {}):
        return "Any"
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(annotation, schema["anyOf"]))
    if "const" in schema or "enum" in schema:
        return literal(schema.get("enum") or [schema["const"]])
    if schema["type"] == "array":
        items = schema.get("prefixItems") or [schema["items"]]
        return f"list[{' | '.join(dict.fromkeys(map(annotation, items)))}]"
    if schema["type"] == "object":
        return f"dict[str, {annotation(schema.get('additionalProperties', True))}]"
    return PLAIN[schema["type"]]


def service_shapes():
    """Return each shape's fields, with their annotations as text."""
    models = [(model, "serialization") for model in (*get_args(StreamEvent), *ROUTES)]
    return {
        name: {field: annotation(each) for field, each in schema["properties"].items()}
        for name, schema in models_json_schema(models)[1]["$defs"].items()
    }


def source_text():
    classes = [
        f"class {name}(TypedDict):\n" + "".join(f"    {f}: {kind}\n" for f, kind in fields.items())
        for name, fields in service_shapes().items()
    ]
    stored = [event.__name__ for event in get_args(StoredEvent)]
    passing = [e.__name__ for e in get_args(StreamEvent) if e.__name__ not in stored]
    unions = (
        f"StoredType = {literal(STORED_TYPES)}\nStoredEvent = {' | '.join(stored)}\n"
        f"StreamEvent = {' | '.join(['StoredEvent', *passing])}\n"
    )
    return "\n\n".join([HEAD, *classes, unions])


if __name__ == "__main__":
    SHAPES.write_text(source_text())
