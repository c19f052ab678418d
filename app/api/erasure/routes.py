from collections.abc import Mapping
from typing import Any, cast

from flask import Response
from marshmallow import Schema, fields, validate

from app.api.jobs.results import (
    SPARK_CALL,
    Presenter,
    WaitSchema,
    WriteResultSchema,
    answer,
    answer_again,
    plain_presenter,
)
from app.api.shared import (
    TENANT,
    NamespaceName,
    PagingSchema,
    Time,
    about,
    page_of,
    requested_page,
    row_filter,
)
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.erasure.job_kinds import ERASE, ERASE_TABLE
from catalog_store.erasure.model import MAX_TABLES, Erasure, ErasureState, TableStep
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Job, Page

blueprint = Blueprint("erasure", __name__, description="Erasing one person, with a receipt")


class TableFilterSchema(Schema):
    namespace = NamespaceName(required=True)
    table = fields.String(required=True)
    filter = row_filter(required=True)


class ErasureRequestSchema(Schema):
    tables = fields.List(
        fields.Nested(TableFilterSchema), required=True, validate=validate.Length(1, MAX_TABLES)
    )
    dry_run = fields.Boolean(**about("Say how many rows and snapshots would go, and change nothing."))
    force = fields.Boolean(**about("Delete the branches and tags that hold the rows."))


def _figure(name: str, description: str) -> fields.Integer:
    return fields.Integer(attribute=f"report.{name}", **about(description))


class ErasedTableSchema(Schema):
    namespace = NamespaceName(attribute="name.namespace")
    table = fields.String(attribute="name.name")
    complete = fields.Function(lambda table: table.step == TableStep.DONE, metadata={"type": "boolean"})
    rows_erased = _figure("rows_erased", "Of the rows that the table had now.")
    rows_in_doubt = _figure(
        "rows_in_doubt",
        "Rows that release 0.1 logged under an id of the person's, and that stay. Check them.",
    )
    events_erased = _figure("events_erased", "Buffered and unrouted events, and dead letters.")
    snapshots_expired = _figure("snapshots_expired", "Those that held the rows.")
    snapshots_kept = _figure("snapshots_kept", "Those that did not.")
    refs = fields.List(
        fields.String(), attribute="report.refs", **about("The branches and tags that held the rows.")
    )
    files_deleted = _figure("files_deleted", "Not in a dry run.")
    files_waiting = _figure(
        "files_waiting", "Files that no snapshot names and a writer may yet commit. They go a day later."
    )


class OutOfReachSchema(Schema):
    place = fields.String()
    description = fields.String()
    names = fields.List(fields.String(), **about("Those that the catalog knows of."))


class ErasureSchema(Schema):
    id = fields.String()
    state = fields.String(metadata={"enum": [state.value for state in ErasureState]})
    dry_run = fields.Boolean()
    requested_by = fields.String(attribute="actor")
    created_at = Time()
    finished_at = Time(allow_none=True)
    tables = fields.List(fields.Nested(ErasedTableSchema))
    out_of_reach = fields.List(fields.Nested(OutOfReachSchema), **about("Where the person may still be."))


def _show(realm: Scope | Caller, job: Job, _query: Mapping[str, Any]) -> Response:
    return json_response(ErasureSchema().dump(catalog().erasures.result_of(cast(Scope, realm), job)))


PRESENTERS = (Presenter(ERASE, [ErasureSchema], _show), plain_presenter(ERASE_TABLE, WriteResultSchema))


@blueprint.serve(
    f"POST {TENANT}/erase",
    Permission.WRITE,
    query=WaitSchema,
    body=ErasureRequestSchema,
    returns=ErasureSchema,
    others=SPARK_CALL,
    replay=answer_again,
)
def erase(scope: Scope, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Erase the matching rows from tables, their history and the catalog's copies. It needs the role admin."""
    return answer(scope, catalog().erasures.submit(scope, **body), query)


@blueprint.serve(
    f"GET {TENANT}/erasures", Permission.ADMINISTER, query=PagingSchema, returns=page_of(ErasureSchema)
)
def list_all(scope: Scope, query: Mapping[str, Any]) -> Page[Erasure]:
    """List the receipts, newest first."""
    return catalog().erasures.list(scope, requested_page(query))


@blueprint.serve(f"GET {TENANT}/erasures/{{erasure_id}}", Permission.ADMINISTER, returns=ErasureSchema)
def get(scope: Scope, erasure_id: str) -> Erasure:
    """Get a receipt."""
    return catalog().erasures.get(scope, erasure_id)
