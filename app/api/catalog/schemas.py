"""A table's schemas and partition specs."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from app.api.catalog.tables import ColumnSchema
from app.api.jobs.results import SPARK_CALL, SchemaChangeResultSchema, WaitSchema, answer, answer_again
from app.api.shared import TABLE, PagingSchema, about, names, page_of, requested_page
from app.web.context import catalog, json_response
from app.web.paging import cut_page
from app.web.routes import Blueprint
from catalog_store.formats.base import Table
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import NotFoundError
from catalog_store.model.evolution import describe_changes
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.names import TableName
from catalog_store.model.records import Job, Page

blueprint = Blueprint("schemas", __name__, description="Schema and partition evolution")


class SchemaVersionSchema(Schema):
    schema_id = fields.Integer()
    current = fields.Boolean()
    columns = fields.List(fields.Nested(ColumnSchema))
    primary_key = names()


class SchemaHistorySchema(SchemaVersionSchema):
    changes = fields.List(fields.Dict(), **about("From the schema before it, as in a diff."))


class SchemaChangeSchema(Schema):
    add = fields.List(
        fields.Nested(ColumnSchema),
        validate=validate.Length(max=MAX_COLUMNS),
        **about("A dotted name adds a struct's field."),
    )
    rename = fields.Dict(fields.String(), fields.String())
    change_type = fields.Dict(fields.String(), fields.String())
    parse_json = names(
        **about("Variants, and text that `change_type` makes one, whose text is parsed as JSON.")
    )
    make_optional = names()
    make_required = names()
    drop = names()
    dry_run = fields.Boolean(load_default=False)
    migrate = fields.Boolean(
        load_default=False, **about("Allow a breaking change, which a Spark job then makes.")
    )


class PartitioningSchema(Schema):
    partition_by = names(required=True)


class PartitionSpecSchema(PartitioningSchema):
    spec_id = fields.Integer()
    current = fields.Boolean()


def _schemas(table: Table) -> list[dict[str, Any]]:
    current = table.schema().schema_id
    return [
        {
            "schema_id": s.schema_id,
            "current": s.schema_id == current,
            "columns": s.columns,
            "primary_key": s.primary_key,
        }
        for s in table.schemas()
    ]


def _specs(table: Table) -> list[dict[str, Any]]:
    current, specs = table.partition_specs()
    return [
        {"spec_id": i, "current": i == current, "partition_by": specs[i]} for i in sorted(specs, reverse=True)
    ]


def _current(versions: list[dict[str, Any]]) -> dict[str, Any]:
    return next(version for version in versions if version["current"])


@blueprint.serve(
    f"GET {TABLE}/schemas", Permission.DESCRIBE, query=PagingSchema, returns=page_of(SchemaHistorySchema)
)
def list_schemas(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[dict[str, Any]]:
    """List the schemas that a table has had, newest first."""
    schemas = _schemas(catalog().tables.get(scope, table))
    before = {new["schema_id"]: old["columns"] for new, old in pairwise(schemas)}
    page = cut_page(schemas, lambda s: s["schema_id"], requested_page(query))
    for schema in page.items:
        schema["changes"] = describe_changes(
            before.get(schema["schema_id"], schema["columns"]), schema["columns"]
        )
    return page


@blueprint.serve(f"GET {TABLE}/schemas/{{schema_id}}", Permission.DESCRIBE, returns=SchemaVersionSchema)
def get_schema(scope: Scope, table: TableName, schema_id: str) -> dict[str, Any]:
    """Get one of a table's schemas."""
    for schema in _schemas(catalog().tables.get(scope, table)):
        if str(schema["schema_id"]) == schema_id:
            return schema
    raise NotFoundError(f"{table} has no schema {schema_id}.")


@blueprint.serve(f"GET {TABLE}/schema", Permission.DESCRIBE, returns=SchemaVersionSchema)
def get_current_schema(scope: Scope, table: TableName) -> dict[str, Any]:
    """Get a table's current schema."""
    found, shown = catalog().tables.get_shown(scope, table)
    schema = _current(_schemas(found))
    return schema if shown is None else {**schema, "columns": shown, "primary_key": ()}


def _changed_before(details: Mapping[str, Any], scope: Scope, table: TableName) -> Response:
    if "job_id" in details:
        return answer_again(details, scope)
    columns = catalog().tables.get(scope, table).schema().columns
    return json_response(
        SchemaChangeResultSchema().dump({"compatible": True, "breaking": [], "columns": columns})
    )


@blueprint.serve(
    f"PATCH {TABLE}/schema",
    Permission.DEFINE,
    query=WaitSchema,
    body=SchemaChangeSchema,
    returns=SchemaChangeResultSchema,
    others=SPARK_CALL,
    replay=_changed_before,
)
def change_schema(
    scope: Scope, table: TableName, query: Mapping[str, Any], body: dict[str, Any]
) -> Response | dict[str, Any]:
    """Add, rename, retype or drop columns. A breaking change without `migrate` is 409."""
    dry_run = body.pop("dry_run")
    migrate = body.pop("migrate")
    if dry_run:
        evolution = catalog().schema_changes.preview(scope, table, body, migrate=migrate)
        return {
            "compatible": not evolution.breaking,
            "breaking": evolution.breaking,
            "columns": evolution.columns,
        }
    outcome = catalog().schema_changes.apply(scope, table, body, migrate=migrate)
    if isinstance(outcome, Job):
        return answer(scope, outcome, query)
    return {"compatible": True, "breaking": [], "columns": outcome.schema().columns}


@blueprint.serve(
    f"GET {TABLE}/partition-specs",
    Permission.DESCRIBE,
    query=PagingSchema,
    returns=page_of(PartitionSpecSchema),
)
def list_specs(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[dict[str, Any]]:
    """List the partition specs that a table has had, newest first."""
    return cut_page(
        _specs(catalog().tables.get(scope, table)), lambda spec: spec["spec_id"], requested_page(query)
    )


@blueprint.serve(f"GET {TABLE}/partition-spec", Permission.DESCRIBE, returns=PartitionSpecSchema)
def get_spec(scope: Scope, table: TableName) -> dict[str, Any]:
    """Get how new files are partitioned."""
    return _current(_specs(catalog().tables.get(scope, table)))


@blueprint.serve(
    f"PUT {TABLE}/partition-spec", Permission.DEFINE, body=PartitioningSchema, returns=PartitionSpecSchema
)
def put_spec(scope: Scope, table: TableName, body: Mapping[str, Any]) -> dict[str, Any]:
    """Change how new files are partitioned. Existing files stay as they are, and are still pruned."""
    table_format = catalog().formats.of(scope, table, Permission.DEFINE)
    return _current(_specs(table_format.set_partitioning(scope, table, body["partition_by"])))
