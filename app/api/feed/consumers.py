from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields

from app.api.shared import TABLE, PagingSchema, SnapshotId, Time, about, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.feed.consumers import ConsumerStatus
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName
from catalog_store.model.records import Page

blueprint = Blueprint("consumers", __name__, description="Stored offsets in the change feed")

_CONSUMER = f"{TABLE}/consumers/{{name}}"


class ConsumerSchema(Schema):
    name = fields.String(attribute="consumer.name")
    cursor = fields.String(attribute="consumer.cursor", allow_none=True)
    state = fields.String(metadata={"enum": ["current", "behind", "expired", "rolled_back"]})
    snapshot_id = SnapshotId(allow_none=True, **about("The snapshot that the cursor is in, or after."))
    created_by = fields.String(attribute="consumer.actor")
    created_at = Time(attribute="consumer.created_at")
    updated_at = Time(attribute="consumer.updated_at")


class ConsumerRequestSchema(Schema):
    cursor = fields.String(required=True, allow_none=True, **about("Null starts with the current rows."))
    expected_cursor = fields.String(allow_none=True, **about("409 unless this is the stored cursor."))


@blueprint.serve(
    f"GET {TABLE}/consumers", Permission.READ, query=PagingSchema, returns=page_of(ConsumerSchema)
)
def list_consumers(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[ConsumerStatus]:
    """List a table's consumers."""
    return catalog().feed.consumers.list(scope, table, requested_page(query))


@blueprint.serve(f"GET {_CONSUMER}", Permission.READ, returns=ConsumerSchema)
def get(scope: Scope, table: TableName, name: str) -> ConsumerStatus:
    """Get a consumer's cursor, and whether it can go on from there."""
    return catalog().feed.consumers.get(scope, table, name)


@blueprint.serve(
    f"PUT {_CONSUMER}",
    Permission.READ,
    body=ConsumerRequestSchema,
    returns=ConsumerSchema,
    others={201: ConsumerSchema},
)
def put(scope: Scope, table: TableName, name: str, body: Mapping[str, Any]) -> tuple[ConsumerStatus, int]:
    """Store a consumer's cursor. Moving one that someone else made takes the right to write the table."""
    expected = {body["expected_cursor"]} if "expected_cursor" in body else set()
    status, is_new = catalog().feed.consumers.put(scope, table, name, body["cursor"], expected=expected)
    return status, 201 if is_new else 200


@blueprint.serve(f"DELETE {_CONSUMER}", Permission.READ, status=204)
def delete(scope: Scope, table: TableName, name: str) -> None:
    """Delete a consumer."""
    catalog().feed.consumers.delete(scope, table, name)
