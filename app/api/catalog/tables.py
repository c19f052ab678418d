from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import (
    NAMESPACE,
    TABLE,
    NamespaceName,
    PagingSchema,
    SnapshotId,
    Time,
    about,
    names,
    page_of,
    properties,
    requested_page,
)
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.access.storage_access import Delegation
from catalog_store.formats.base import Table
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import DamagedTableError, UnavailableError
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, Page, Tabular
from catalog_store.model.tables import NOW, Registration
from catalog_store.model.types import Column

blueprint = Blueprint("tables", __name__, description="Tables")


class ColumnSchema(Schema):
    name = fields.String(required=True)
    type = fields.String(required=True, **about("Such as `int64`, `decimal(10,2)` or `list<string>`."))
    nullable = fields.Boolean(**about("True unless the column is in the primary key."))
    doc = fields.String(allow_none=True)


class TableDefinitionSchema(Schema):
    name = fields.String(required=True)
    format = fields.String(load_default="iceberg", **about("`iceberg` or `delta`."))
    columns = fields.List(
        fields.Nested(ColumnSchema), required=True, validate=validate.Length(1, MAX_COLUMNS)
    )
    partition_by = names(
        **about("Columns, or `year`, `month`, `day`, `hour`, `bucket(n, c)`, `truncate(n, c)`.")
    )
    sort_by = names(**about("Columns; `-` before one sorts downwards."))
    primary_key = names()
    properties = properties()


class TableSchema(TableDefinitionSchema):
    namespace = NamespaceName()
    id = fields.String()
    format_version = fields.Integer()
    location = fields.String()
    metadata_location = fields.String(allow_none=True)
    snapshot_id = SnapshotId(allow_none=True)
    earliest_as_of = Time(allow_none=True)
    row_count = fields.Integer(
        allow_none=True, **about("Null when only a scan can tell, as with some delete files.")
    )
    file_count = fields.Integer(allow_none=True)
    size_bytes = fields.Integer()
    created_at = Time()
    updated_at = Time()
    restricted = fields.Boolean(
        **about("There for a restricted reader, who gets only the names and its columns.")
    )


class TableSummarySchema(Schema):
    name = fields.String(attribute="name.name")
    namespace = NamespaceName(attribute="name.namespace")
    id = fields.String()
    format = fields.String()
    size_bytes = fields.Integer()
    created_at = Time()
    updated_at = Time()


class TableChangeSchema(Schema):
    name = fields.String()
    namespace = NamespaceName()
    properties = properties(removable=True, **about("Set these; null removes one."))


class RegistrationSchema(Schema):
    name = fields.String(required=True)
    format = fields.String(load_default="iceberg", **about("`iceberg` or `delta`."))
    location = fields.String(required=True, **about("The table's folder, or an Iceberg metadata file."))
    omit_properties = names(**about("Iceberg properties to leave out, such as those that are refused."))
    dry_run = fields.Boolean(**about("Only check the table (200). Its namespace need not exist yet."))


class DropTableSchema(Schema):
    purge = fields.Boolean(
        load_default=False, **about("Delete its files too, once it can no longer be restored.")
    )


class TableCredentialsSchema(Schema):
    locations = fields.List(fields.String())
    writable = fields.Boolean()
    access = fields.String(**about("`vend`; or with no credentials, `sign` (under /v1) or `local`."))
    endpoint = fields.String(allow_none=True)
    region = fields.String(allow_none=True)
    access_key_id = fields.String(attribute="credentials.access_key_id")
    secret_access_key = fields.String(attribute="credentials.secret_access_key")
    session_token = fields.String(attribute="credentials.session_token")
    expires_at = Time(attribute="credentials.expires_ms")


def _described(table: Table) -> dict[str, Any]:
    tabular = table.tabular
    definition = table.definition()
    snapshot_id = table.branch_head(None)
    row_count = None
    # A table whose manifests or log cannot be read must still show, so that it can be rolled back.
    with suppress(DamagedTableError, UnavailableError):
        row_count = table.row_count(table.resolve(NOW).snapshot_id)
    return {
        **{
            key: getattr(definition, key)
            for key in ("columns", "partition_by", "sort_by", "primary_key", "properties")
        },
        **{
            key: getattr(tabular, key)
            for key in ("id", "format", "metadata_location", "size_bytes", "created_at", "updated_at")
        },
        "name": tabular.name.name,
        "namespace": tabular.name.namespace,
        "format_version": table.format_version,
        "location": table.location,
        "snapshot_id": snapshot_id,
        "earliest_as_of": table.earliest_as_of_ms(),
        "row_count": row_count,
        "file_count": 0 if snapshot_id is None else table.snapshot(snapshot_id).total_files,
    }


def _described_in_part(tabular: Tabular, shown: Sequence[Column]) -> dict[str, Any]:
    """For a restricted reader. Figures would tell of the hidden rows, and the layout of the hidden columns."""
    return {
        "name": tabular.name.name,
        "namespace": tabular.name.namespace,
        "id": tabular.id,
        "format": tabular.format,
        "columns": shown,
        "restricted": True,
    }


@blueprint.serve(
    f"GET {NAMESPACE}/tables", Permission.DESCRIBE, query=PagingSchema, returns=page_of(TableSummarySchema)
)
def list_all(scope: Scope, namespace: Namespace, query: Mapping[str, Any]) -> Page[object]:
    """List a namespace's tables."""
    found = catalog().tabulars.list(scope, namespace, Kind.TABLE, requested_page(query))
    items = [
        {"name": one.name, "id": one.id, "format": one.format} if scope.is_restricted_on(one) else one
        for one in found.items
    ]
    return Page(items, found.next_key)


@blueprint.serve(
    f"POST {NAMESPACE}/tables", Permission.DEFINE, body=TableDefinitionSchema, returns=TableSchema, status=201
)
def create(scope: Scope, namespace: Namespace, body: Mapping[str, Any]) -> dict[str, Any]:
    """Create a table."""
    return _described(catalog().tables.create(scope, namespace, body))


@blueprint.serve(
    f"POST {NAMESPACE}/register",
    Permission.WRITE,
    body=RegistrationSchema,
    returns=TableSchema,
    status=201,
    others={200: TableSchema},
)
def register(scope: Scope, namespace: Namespace, body: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """Adopt a table that exists in the tenant's storage or allowed locations."""
    name = TableName(namespace, body.pop("name"))
    table_format = body.pop("format")
    registration = Registration(**body)
    table = catalog().tables.register(scope, name, table_format, registration)
    return _described(table), 200 if registration.dry_run else 201


@blueprint.serve(f"GET {TABLE}", Permission.DESCRIBE, returns=TableSchema)
def get(scope: Scope, table: TableName) -> dict[str, Any]:
    """Get a table's definition and size."""
    found, shown = catalog().tables.get_shown(scope, table)
    return _described(found) if shown is None else _described_in_part(found.tabular, shown)


@blueprint.serve(f"PATCH {TABLE}", Permission.DEFINE, body=TableChangeSchema, returns=TableSchema)
def update(scope: Scope, table: TableName, body: Mapping[str, Any]) -> dict[str, Any]:
    """Rename or move a table, and change its properties."""
    target = TableName(body.get("namespace", table.namespace), body.get("name", table.name))
    return _described(catalog().tables.update(scope, table, target, body.get("properties", {})))


@blueprint.serve(f"DELETE {TABLE}", Permission.DEFINE, query=DropTableSchema, status=204)
def drop(scope: Scope, table: TableName, query: Mapping[str, bool]) -> None:
    """Drop a table. It can be restored for some days, and its name is free at once."""
    catalog().tabulars.drop(scope, table, Kind.TABLE, purge=query["purge"])


@blueprint.serve(f"GET {TABLE}/credentials", Permission.READ, returns=TableCredentialsSchema)
def credentials(scope: Scope, table: TableName) -> dict[str, Any]:
    """Get storage credentials for this table alone, and for the caller's role."""
    tabular = catalog().tabulars.find(scope, table, Kind.TABLE, Permission.READ)
    access = catalog().storage_access.for_entry(scope, tabular, Delegation.KEYS)
    catalog().audit_log.note_read(scope, tabular, "credentials")
    return {
        "locations": access.locations,
        "writable": access.writable,
        "access": "vend" if access.credentials else "sign" if access.profile else "local",
        "endpoint": access.profile and access.profile.endpoint_url,
        "region": access.profile and access.profile.region_name,
        "credentials": access.credentials,
    }
