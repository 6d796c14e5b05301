"""Words a mistake in a site file: its key, what is wrong, and what to write instead."""

import difflib
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from capture.errors import InputError


def describe(error: ErrorDetails, shape: type[BaseModel]) -> str:
    """Word a validation error, without the value, which may be a secret."""
    if error["type"] == "extra_forbidden":
        return unknown_key(error["loc"], shape)
    problem = {
        "missing": "this is required",
        "tuple_type": "should be a list: [...] for values, or a [[double-bracket]] heading",
        "model_type": "should be a table of settings",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"{_key(error['loc'])}: {problem}." if error["loc"] else f"{problem}."


def check_variables(names: Collection[str], shape: type[BaseModel]) -> None:
    """Refuse `WORKFACE_TABLE_KEY` with one underscore, which would otherwise be ignored."""
    for table, field in shape.model_fields.items():
        for key in getattr(field.annotation, "model_fields", ()):
            if (mistyped := f"WORKFACE_{table}_{key}".upper()) in names:
                meant = f"WORKFACE_{table}__{key}".upper()
                raise InputError(f"{mistyped} needs two underscores after the table: {meant}.")


def _key(location: tuple[int | str, ...]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")


def unknown_key(location: tuple[int | str, ...], shape: type[BaseModel]) -> str:
    schema = shape.model_json_schema()
    homes: dict[str, list[str]] = {}

    def visit(node: Any, table: str) -> None:
        if "$ref" in node:
            visit(schema["$defs"][node["$ref"].rpartition("/")[2]], table)
        for inner in (*node.get("anyOf", ()), *([node["items"]] if "items" in node else ())):
            visit(inner, table)
        if isinstance(named := node.get("additionalProperties"), dict) and "$ref" in named:
            visit(named, f"{table}.{location[1] if location[0] == table else 'NAME'}")
        for key, inner in node.get("properties", {}).items():
            homes.setdefault(table, []).append(key)
            visit(inner, f"{table}.{key}".removeprefix("."))

    visit(schema, "")
    name = str(location[-1])
    here = homes.get(".".join(part for part in location[:-1] if isinstance(part, str)), [])
    if elsewhere := [table for table, keys in homes.items() if name in keys]:
        remedy = f"Move it {f'under {elsewhere[0]}' if elsewhere[0] else 'above every heading'}."
    elif close := difflib.get_close_matches(name.lower(), here, 1):
        remedy = f"Did you mean {close[0]}?"
    else:
        remedy = f"Choose from {', '.join(here)}."
    return f"{_key(location)}: unknown key. {remedy}"
