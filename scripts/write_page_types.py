"""Writes the TypeScript types of the page's requests and replies, from the OpenAPI schema of its routes."""

import json
import re
from typing import Any

from fastapi import FastAPI

from captioning.figures.report import Report
from captioning.figures.viewer import WEB
from captioning.server.routes import FEATURES

TYPES = WEB / "api.d.ts"
_HEADER = "// Written by scripts/write_page_types.py. Edit the Python types, and run that again.\n"
_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}

Schema = dict[str, Any]


def page_types() -> str:
    app = FastAPI(separate_input_output_schemas=False)
    for feature in FEATURES:
        app.include_router(feature.router)
    app.get("/report", response_model=Report)(lambda: None)  # no request, but the report's viewer needs its type
    schema = app.openapi()

    declarations = [
        f"export type {_name(name)} = {_typescript(definition)};"
        for name, definition in schema["components"]["schemas"].items()
    ]
    actions = []
    for path, methods in schema["paths"].items():
        if route := methods.get("post"):
            request = _body(route["requestBody"]) if "requestBody" in route else "Record<string, never>"
            actions.append(
                f"  {path.lstrip('/')}: {{ request: {request}; reply: {_body(route['responses']['200'])} }};"
            )
    return "\n".join([_HEADER, *declarations, "export type Actions = {", *actions, "};", ""])


def _body(described: Schema) -> str:
    return _typescript(described["content"]["application/json"]["schema"])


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
