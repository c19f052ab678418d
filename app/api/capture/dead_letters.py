"""T/cdc/dead-letters."""

from collections.abc import Mapping
from typing import Any

import orjson
from marshmallow import Schema, fields, validate

from app.api.capture.cdc import CDC
from app.api.shared import NamespaceName, PagingSchema, Time, about, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.capture.dead_letters import Selection
from catalog_store.capture.model.records import DeadLetter
from catalog_store.model.access import Permission, Scope
from catalog_store.model.limits import MAX_PAGE_SIZE
from catalog_store.model.names import TableName, ensure_name
from catalog_store.model.records import Page

blueprint = Blueprint("dead_letters", __name__, description="Captured events that could not be applied")
_LETTERS = f"{CDC}/dead-letters"


def _event_as_sent(letter: DeadLetter) -> orjson.Fragment:
    return orjson.Fragment(bytes(letter.refusal.event))


class DeadLetterSchema(Schema):
    id = fields.String()
    namespace = NamespaceName(attribute="table.namespace")
    table = fields.String(attribute="table.name")
    source = fields.String(attribute="refusal.source")
    reason = fields.String(attribute="refusal.reason")
    column = fields.String(attribute="refusal.column", allow_none=True)
    received_at = Time(attribute="refusal.received_at")
    event = fields.Function(_event_as_sent, metadata={"type": "object"})


class ByTableSchema(Schema):
    namespace = NamespaceName()
    table = fields.String()


class DeadLetterQuerySchema(ByTableSchema, PagingSchema):
    pass


class DiscardQuerySchema(ByTableSchema):
    namespace = NamespaceName(required=True)


class ReplaySchema(ByTableSchema):
    ids = fields.List(
        fields.String(validate=validate.Regexp(r"^[0-9]{1,18}$")), validate=validate.Length(1, MAX_PAGE_SIZE)
    )


class BacklogMoveSchema(Schema):
    namespace = NamespaceName(required=True)
    table = fields.String(required=True)


class BacklogMoveResultSchema(Schema):
    moved = fields.Integer()


class ReplayResultSchema(Schema):
    replayed = fields.Integer()
    remaining = fields.Integer(**about("Those for which the buffer had no room."))


class DiscardResultSchema(Schema):
    deleted = fields.Integer()


def _selection(given: Mapping[str, Any]) -> Selection:
    table = ensure_name(given["table"], field="table") if "table" in given else None
    return Selection(list(map(int, given["ids"])) if "ids" in given else None, given.get("namespace"), table)


@blueprint.serve(
    f"GET {_LETTERS}", Permission.READ, query=DeadLetterQuerySchema, returns=page_of(DeadLetterSchema)
)
def list_dead_letters(scope: Scope, query: Mapping[str, Any]) -> Page[DeadLetter]:
    """List the events that could not be applied, newest first."""
    return catalog().capture.dead_letters.list(scope, _selection(query), requested_page(query))


@blueprint.serve(
    f"DELETE {_LETTERS}", Permission.WRITE, query=DiscardQuerySchema, returns=DiscardResultSchema
)
def delete_dead_letters(scope: Scope, query: Mapping[str, Any]) -> dict[str, int]:
    """Delete the dead letters of a namespace, or of one of its tables, for good."""
    return {"deleted": catalog().capture.dead_letters.delete(scope, _selection(query))}


@blueprint.serve(
    f"POST {_LETTERS}/take-backlog",
    Permission.ADMINISTER,
    body=BacklogMoveSchema,
    returns=BacklogMoveResultSchema,
)
def take_backlog(scope: Scope, body: Mapping[str, Any]) -> dict[str, int]:
    """Move all that is buffered for a table to the dead letters, which frees its room in the buffer."""
    table = TableName(body["namespace"], ensure_name(body["table"], field="table"))
    return {"moved": catalog().capture.dead_letters.take_backlog(scope, table)}


@blueprint.serve(f"POST {_LETTERS}/replay", Permission.WRITE, body=ReplaySchema, returns=ReplayResultSchema)
def replay_dead_letters(scope: Scope, body: Mapping[str, Any]) -> dict[str, int]:
    """Put dead letters back into the buffer: all, or those named. One that still does not fit comes back.

    One whose place in the order was in doubt is applied as the newest change only if `ids` names it.
    """
    replayed, remaining = catalog().capture.dead_letters.replay(scope, _selection(body))
    return {"replayed": replayed, "remaining": remaining}


@blueprint.serve(f"GET {_LETTERS}/{{letter_id}}", Permission.READ, returns=DeadLetterSchema)
def get_dead_letter(scope: Scope, letter_id: str) -> DeadLetter:
    """Get a dead letter."""
    return catalog().capture.dead_letters.get(scope, letter_id)


@blueprint.serve(f"DELETE {_LETTERS}/{{letter_id}}", Permission.WRITE, status=204)
def delete_dead_letter(scope: Scope, letter_id: str) -> None:
    """Delete a dead letter for good."""
    catalog().capture.dead_letters.delete_one(scope, letter_id)
