from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields

from app.api import previews
from app.api.shared import TENANT, NamespaceName, SnapshotId, Time, about
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Permission, Scope
from catalog_store.restore.model import RestoreStatus
from catalog_store.restore.service import RestoreReport

blueprint = Blueprint("restore", __name__, description="A whole tenant, back to one moment")


class TenantRestoreSchema(Schema):
    as_of = Time(required=True)
    dry_run = fields.Boolean()
    allow_partial = fields.Boolean(**about("Go on without the tables that cannot join in."))
    force = fields.Boolean(**about("Take in the tables that mirror a source too."))
    expected_preview_id = previews.expected_preview_id()


class TableOutcomeSchema(Schema):
    namespace = NamespaceName(attribute="name.namespace")
    table = fields.String(attribute="name.name")
    status = fields.String(metadata={"enum": [status.value for status in RestoreStatus]})
    from_snapshot_id = SnapshotId(allow_none=True)
    to_snapshot_id = SnapshotId(allow_none=True)
    reason = fields.String(allow_none=True, **about("Why it was skipped, or emptied."))
    from_row_count = fields.Integer(allow_none=True, **about("In a dry run, if metadata can tell."))
    to_row_count = fields.Integer(allow_none=True)
    needs_force = fields.Boolean(**about("Whether it was skipped only because it mirrors a source."))


class TenantRestoreResultSchema(Schema):
    as_of = Time()
    dry_run = fields.Boolean()
    complete = fields.Boolean(**about("False when a table is skipped."))
    tables = fields.List(fields.Nested(TableOutcomeSchema))
    preview_id = previews.preview_id(allow_none=True)


@blueprint.serve(
    f"POST {TENANT}/restore", Permission.WRITE, body=TenantRestoreSchema, returns=TenantRestoreResultSchema
)
def restore(scope: Scope, body: Mapping[str, Any]) -> RestoreReport:
    """Put all of a tenant's Iceberg tables back to one moment, in one transaction. It needs the role admin.

    A table that cannot join in is named, and makes the call a 409 unless it has `allow_partial`.
    """
    return catalog().restores.restore(scope, **body)
