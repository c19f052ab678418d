from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import fields

from app.iceberg.shared import TABLE, OpenEnvelope, ProtocolSchema, documents, is_pyiceberg
from app.iceberg.storage import storage_fields
from app.web.context import catalog, current_call, json_response
from app.web.routes import Blueprint
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName

blueprint = Blueprint("iceberg_planning", __name__, description="Iceberg REST: scan planning")


class IcebergScanSchema(OpenEnvelope):
    filter = fields.Raw(allow_none=True, metadata={"description": "An Iceberg expression."})


class IcebergPlanTaskSchema(ProtocolSchema):
    plan_task = fields.String(data_key="plan-task", required=True)


class IcebergTasksSchema(ProtocolSchema):
    file_scan_tasks = documents(data_key="file-scan-tasks")
    delete_files = documents(data_key="delete-files")


class IcebergPlanSchema(IcebergTasksSchema):
    status = fields.String()
    plan_id = fields.String(data_key="plan-id")
    plan_tasks = fields.List(fields.String(), data_key="plan-tasks")
    storage_credentials = documents(data_key="storage-credentials")


def _takes_null_partitions() -> bool:
    """PyIceberg refuses a null in a partition tuple, and Java cannot do without it."""
    return not is_pyiceberg()


def _completed(scope: Scope, table: TableName, scan: dict[str, Any], *, with_id: bool) -> Response:
    loaded, plan_id, tasks = catalog().scan_planning.plan(
        scope, table, scan, null_partitions=_takes_null_partitions()
    )
    result = {"status": "completed", **({"plan-id": plan_id} if with_id else {}), **tasks}
    if credentials := storage_fields(catalog(), current_call(), scope, table, loaded.tabular).get(
        "storage-credentials"
    ):
        result["storage-credentials"] = credentials
    return json_response(result)


@blueprint.serve(
    f"POST {TABLE}/plan", Permission.READ, body=IcebergScanSchema, returns=IcebergPlanSchema, writes=False
)
def plan(scope: Scope, table: TableName, body: dict[str, Any]) -> Response:
    """Plan a scan. It always completes at once; past 10,000 files, `plan-tasks` fetch the rest."""
    return _completed(scope, table, body, with_id=True)


@blueprint.serve(f"GET {TABLE}/plan/{{plan_id}}", Permission.READ, returns=IcebergPlanSchema)
def fetch_plan(scope: Scope, table: TableName, plan_id: str) -> Response:
    """Get a plan's result again."""
    return _completed(scope, table, catalog().scan_planning.request_of(scope, table, plan_id), with_id=False)


@blueprint.serve(f"DELETE {TABLE}/plan/{{plan_id}}", Permission.READ, status=204, writes=False)
def cancel_plan(scope: Scope, table: TableName, plan_id: str) -> None:
    """Say that a plan is no longer needed. A plan holds nothing on the server, so there is nothing to free."""
    catalog().scan_planning.request_of(scope, table, plan_id)


@blueprint.serve(
    f"POST {TABLE}/tasks",
    Permission.READ,
    body=IcebergPlanTaskSchema,
    returns=IcebergTasksSchema,
    writes=False,
)
def fetch_tasks(scope: Scope, table: TableName, body: Mapping[str, str]) -> Response:
    """Get the files of one of a plan's `plan-tasks`."""
    planning = catalog().scan_planning
    return json_response(
        planning.tasks(scope, table, body["plan_task"], null_partitions=_takes_null_partitions())
    )
