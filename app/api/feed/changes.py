import time
from collections.abc import Mapping
from typing import Any, cast

import orjson
from flask import Response
from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from webargs.fields import DelimitedList

from app.api.catalog.history import id_or_time
from app.api.jobs.results import SPARK_CALL, Presenter, WaitSchema, answer
from app.api.shared import TABLE, about
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.feed.encoding import DELTA, ENVELOPE
from catalog_store.feed.job_kinds import CHANGES
from catalog_store.feed.model.changes import OPERATIONS
from catalog_store.feed.paging import ChangePage, PageOptions
from catalog_store.feed.service import Start
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.names import TableName
from catalog_store.model.records import Job
from catalog_store.model.tables import NOW

blueprint = Blueprint("changes", __name__, description="The change feed")

_DEFAULT_PAGE_SIZE = 1_000
_MAX_PAGE_SIZE = 10_000


class ChangesQuerySchema(WaitSchema):
    after = fields.String(**about("A snapshot id or a time. With no offset, the current rows come first."))
    cursor = fields.String(**about("From an earlier reply."))
    consumer = fields.String(**about("Go on from this consumer's stored cursor, which stays where it is."))
    page_token = fields.String(**about("A `next_page_token`, which overrides any other offset."))
    to = fields.String(**about("A snapshot id or a time: the last commit to include. By default, now."))
    wait_for_commit = fields.Boolean(
        load_default=False, **about("With no change to give, wait for one, for up to `wait` seconds.")
    )
    operations = DelimitedList(
        fields.String(validate=validate.OneOf(sorted(OPERATIONS))),
        validate=validate.Length(min=1),
        **about("Any of `c`, `u`, `d` and `r`, joined by commas. By default, all."),
    )
    shape = fields.String(load_default=ENVELOPE, validate=validate.OneOf([ENVELOPE, DELTA]))
    page_size = fields.Integer(load_default=_DEFAULT_PAGE_SIZE, validate=validate.Range(1, _MAX_PAGE_SIZE))
    int64 = fields.String(validate=validate.OneOf(["number", "string"]), **about("`string` is for browsers."))

    @validates_schema
    def _one_offset(self, data: Mapping[str, Any], **_: Any) -> None:
        if len(given := [key for key in ("after", "cursor", "consumer") if key in data]) > 1:
            raise ValidationError("Give only one of after, cursor and consumer.", given[1])
        if data.get("wait_for_commit") and "to" in data:
            raise ValidationError("No commit can come before `to` any more.", "wait_for_commit")


class ChangePageSchema(Schema):
    items = fields.List(
        fields.Dict(),
        required=True,
        **about(
            "Each is `{_id, _seq, _op, _before, _after, _ts, _source}`, or in Delta's shape a row with "
            "`_change_type`, `_commit_version` and `_commit_timestamp`."
        ),
    )
    cursor = fields.String(required=True, **about("Where to go on from, now or later."))
    next_page_token = fields.String(allow_none=True, **about("Null when there is nothing more for now."))


@blueprint.serve(
    f"GET {TABLE}/changes",
    Permission.READ,
    query=ChangesQuerySchema,
    returns=ChangePageSchema,
    others=SPARK_CALL,
)
def read(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Response:
    """Read the rows that each commit inserted, updated and deleted, oldest first."""
    after = id_or_time(query["after"], "after") if "after" in query else None
    start = Start(query.get("page_token"), query.get("cursor"), query.get("consumer"), after)
    to = id_or_time(query["to"], "to") if "to" in query else NOW
    options = PageOptions(
        "".join(sorted(set(query.get("operations", OPERATIONS)))),
        query["page_size"],
        query["shape"],
        query.get("int64") == "string",
    )
    if query["wait_for_commit"]:
        deadline = time.monotonic() + query["wait"]
        found = catalog().feed.read_or_wait(scope, table, start, options, query["wait"])
        query = {**query, "wait": max(deadline - time.monotonic(), 0)}
    else:
        found = catalog().feed.read(scope, table, start, to, options)
    return answer(scope, found, query) if isinstance(found, Job) else _shown(found)


def _shown(page: ChangePage) -> Response:
    items = orjson.Fragment(b"[" + b",".join(page.changes) + b"]")
    cursor = str(page.cursor)
    return json_response(
        {"items": items, "cursor": cursor, "next_page_token": cursor if page.has_more else None}
    )


def _after_job(realm: Scope | Caller, job: Job, _query: Mapping[str, Any]) -> Response:
    return _shown(catalog().feed.page_after(cast(Scope, realm), job))


PRESENTER = Presenter(CHANGES, [ChangePageSchema], _after_job)
