"""Writes the TypeScript types of the page's requests and replies, from the Python types of its actions."""

import json
import re
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter

from captioning.figures.report import WEB, Report
from captioning.server.actions import ACTIONS

TYPES = WEB / "api.d.ts"
_HEADER = "// Written by scripts/write_page_types.py. Edit the Python types, and run that again.\n"
_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}

Schema = dict[str, Any]
Mode = Literal["validation", "serialization"]


def page_types() -> str:
    wanted: list[tuple[tuple[str, str], Mode, TypeAdapter[Any]]] = []
    for name, action in ACTIONS.items():
        hints = get_type_hints(action.function)
        wanted.append(((name, "request"), "validation", TypeAdapter(hints["request"])))
        wanted.append(((name, "return"), "validation", TypeAdapter(hints["return"])))
    wanted.append((("report", "return"), "validation", TypeAdapter(Report)))
    schemas, shared = TypeAdapter.json_schemas(wanted)

    def type_of(name: str, part: str) -> str:
        return _typescript(schemas[(name, part), "validation"])

    declarations = [f"export type {_name(name)} = {_typescript(schema)};" for name, schema in shared["$defs"].items()]
    actions = [
        f"  {name}: {{ request: {type_of(name, 'request')}; reply: {type_of(name, 'return')} }};" for name in ACTIONS
    ]
    return "\n".join([_HEADER, *declarations, "export type Actions = {", *actions, "};", ""])


def _typescript(schema: Schema) -> str:
    if "$ref" in schema:
        return _name(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " | ".join(map(_typescript, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if "prefixItems" in schema:
        return f"[{', '.join(map(_typescript, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        return f"Array<{_typescript(schema['items'])}>"
    if "properties" in schema:
        return _object(schema)
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"Record<string, {_typescript(values) if isinstance(values, dict) else 'unknown'}>"
    return _PLAIN.get(schema.get("type", ""), "unknown")


def _object(schema: Schema) -> str:
    lines = []
    for name, field in schema["properties"].items():
        key = name if name.isidentifier() else json.dumps(name)
        optional = "" if name in schema.get("required", ()) else "?"
        lines.append(f"  {key}{optional}: {_typescript(field)};")
    return "\n".join(["{", *lines, "}"])


def _name(definition: str) -> str:
    return re.sub(r"\W", "_", definition)


if __name__ == "__main__":
    TYPES.write_text(page_types(), encoding="utf-8")
