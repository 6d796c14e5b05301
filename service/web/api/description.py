"""Completes the OpenAPI description, which is the reference for every route and field."""

import ast
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

from fastapi import FastAPI
from pydantic import Field, TypeAdapter

from service.domain.events import Schema, StreamEvent

INTRODUCTION = """
Each worker's activities, as time-stamped segments. The schemas at the end explain every field.

The WebSocket `/api/v1/stream?after=SEQ` sends the shapes of the schema `StreamEvent`.

Routes that list or sum up take `from` and `to`. An open side runs to the first or last segment, or
to a recording's end. In a URL, write the `+` of an offset as `%2B`.
"""


def describe_fully(app: FastAPI) -> None:
    """Add the stream's shapes, the token and each field's meaning, when they are first read."""
    describe_routes = app.openapi

    def describe() -> dict[str, Any]:
        description = describe_routes()
        components = description["components"]
        if "StreamEvent" not in components["schemas"]:
            # OpenAPI has no place for a WebSocket, but its shapes can stand among the schemas.
            events = TypeAdapter(Annotated[StreamEvent, Field(discriminator="type")]).json_schema(
                mode="serialization", ref_template="#/components/schemas/{model}"
            )
            components["schemas"] = (
                events.pop("$defs") | components["schemas"] | {"StreamEvent": events}
            )
            components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            description["security"] = [{"token": []}, {}]
            _explain_fields(components["schemas"])
        return description

    app.openapi = describe  # type: ignore[method-assign]


def _explain_fields(schemas: dict[str, Any]) -> None:
    """Copy the fields' docstrings. pydantic's own option for that would parse at every start."""
    shapes = {(shape.__name__, *shape.model_fields): shape for shape in _descendants(Schema)}
    for schema in schemas.values():
        fields = schema.get("properties", {})
        shape = shapes.get((schema.get("title"), *fields))
        for base in shape.__mro__[: shape.__mro__.index(Schema)] if shape else ():
            for name, meaning in _field_docstrings(base.__module__).get(base.__name__, {}).items():
                fields[name].setdefault("description", meaning)


def _descendants(base: type[Schema]) -> Iterator[type[Schema]]:
    for child in base.__subclasses__():
        yield from (child, *_descendants(child))


@cache
def _field_docstrings(module: str) -> dict[str, dict[str, str]]:
    """For each class of a module, the text that follows each of its fields."""
    found: dict[str, dict[str, str]] = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        found.setdefault(node.name, {})[field] = inspect.cleandoc(text)
    return found
