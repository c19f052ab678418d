"""Finishes the document that flask-smorest builds from the routes."""

from typing import Any

import orjson
import yaml

from app.web import idempotency

# Set on an operation by its route, and replaced here.
TAKES_KEY = "x-idempotency-key"
_KEY = {"in": "header", "name": idempotency.HEADER, "schema": {"type": "string", "maxLength": 255}}


def as_yaml(spec: dict[str, Any]) -> str:
    document = orjson.loads(orjson.dumps(spec, option=orjson.OPT_NON_STR_KEYS))
    # Relative to the document itself, so that it holds under any base path.
    document["servers"] = [{"url": "."}]
    document["components"].setdefault("parameters", {})["IdempotencyKey"] = _KEY
    schemas = document["components"]["schemas"]
    del schemas["PaginationMetadata"]
    for schema in schemas.values():
        for field in schema["properties"].values():
            _use_json_schemas_terms(field)
    for path in document["paths"].values():
        for method, operation in path.items():
            if method != "parameters":
                _finish_operation(operation, schemas)
    return "# Generated from the routes by `make openapi`.\n" + yaml.safe_dump(
        document, allow_unicode=True, width=110
    )


def _use_json_schemas_terms(field: dict[str, Any]) -> None:
    """apispec measures an object as it would a string, and copies Python's patterns as they are."""
    if field.get("type") == "object":
        for bound in ("min", "max"):
            if f"{bound}Length" in field:
                field[f"{bound}Properties"] = field.pop(f"{bound}Length")
    if "pattern" in field:
        field["pattern"] = "^" + field["pattern"].replace(r"\Z", "$")


def _finish_operation(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    if operation.pop(TAKES_KEY, False):
        operation.setdefault("parameters", []).append({"$ref": "#/components/parameters/IdempotencyKey"})
    for parameter in operation.get("parameters", ()):
        _use_json_schemas_terms(parameter.get("schema", {}))
    body = operation.get("requestBody", {})
    for content in body.get("content", {}).values():
        if reference := content["schema"].get("$ref"):
            # An empty body is read as `{}`.
            body["required"] = "required" in schemas[reference.rpartition("/")[2]]
