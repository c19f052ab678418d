"""Paths, fields and envelopes that the routes of /api/v1 share."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.web.paging import page_request, page_token
from catalog_store.model import limits
from catalog_store.model.clock import rfc3339, to_ms
from catalog_store.model.names import Namespace, ensure_namespace, join_namespace, split_namespace
from catalog_store.model.records import Page, PageRequest
from catalog_store.model.tables import PointInTime

API = "/api/v1"
TENANT = f"{API}/tenants/{{tenant}}"
NAMESPACE = f"{TENANT}/namespaces/{{namespace}}"
TABLE = f"{NAMESPACE}/tables/{{table}}"


def about(description: str, **schema: Any) -> dict[str, Any]:
    return {"metadata": {"description": description, **schema}}


def parse_snapshot_id(value: object) -> int | None:
    text = str(value) if type(value) in (str, int) else ""
    return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 2**63 else None


def parse_time(value: object) -> int | None:
    """A time without a zone is in UTC. A `+` that was not escaped in a URL arrives as a space."""
    try:
        moment = datetime.fromisoformat(
            re.sub(r"(?<=:\d\d)(\.\d+)? (\d\d:?\d\d)$", r"\1+\2", str(value).upper())
        )
    except ValueError:
        return None
    return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC)) if isinstance(value, str) else None


class SnapshotId(fields.Field[int]):
    """A string, since JavaScript rounds 64-bit numbers."""

    def __init__(self, **options: Any) -> None:
        super().__init__(metadata={"type": "string", **options.pop("metadata", {})}, **options)

    def _serialize(self, value: int | None, *_args: Any, **_kwargs: Any) -> str | None:
        return None if value is None else str(value)

    def _deserialize(self, value: object, *_args: Any, **_kwargs: Any) -> int:
        if (snapshot_id := parse_snapshot_id(value)) is None:
            raise ValidationError("Not a snapshot id.")
        return snapshot_id


class Time(fields.Field[int]):
    """RFC 3339 outside, and milliseconds inside."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            metadata={"type": "string", "format": "date-time", **options.pop("metadata", {})}, **options
        )

    def _serialize(self, value: int | None, *_args: Any, **_kwargs: Any) -> str | None:
        return None if value is None else rfc3339(value)

    def _deserialize(self, value: object, *_args: Any, **_kwargs: Any) -> int:
        if (moment := parse_time(value)) is None:
            raise ValidationError("Not a time such as 2026-12-01T00:00:00Z.")
        return moment


class NamespaceName(fields.Field[Namespace]):
    def __init__(self, **options: Any) -> None:
        described = about(
            "Nested levels are joined by U+001F. A request may give a list of levels instead.", type="string"
        )
        super().__init__(**described | options)

    def _serialize(self, value: Namespace | None, *_args: Any, **_kwargs: Any) -> str | None:
        return None if value is None else join_namespace(value)

    def _deserialize(self, value: object, attr: str | None, *_args: Any, **_kwargs: Any) -> Namespace:
        levels = split_namespace(value) if isinstance(value, str) else value
        if not isinstance(levels, list | tuple) or not all(isinstance(level, str) for level in levels):
            raise ValidationError("Not a name, or a list of levels.")
        return ensure_namespace(tuple(levels), field=attr or "namespace")


class _Properties(fields.Dict):
    """Names the faulty property itself, where marshmallow would name its `value`."""

    def _deserialize(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super()._deserialize(*args, **kwargs)
        except ValidationError as error:
            if not isinstance(error.messages, dict):
                raise
            raise ValidationError({key: part["value"] for key, part in error.messages.items()}) from None


def properties(*, removable: bool = False, **options: Any) -> fields.Dict:
    values = fields.String(allow_none=removable)
    return _Properties(
        fields.String(), values, validate=validate.Length(max=limits.MAX_PROPERTIES), **options
    )


def names(**options: Any) -> fields.List[str]:
    return fields.List(fields.String(), validate=validate.Length(max=limits.MAX_COLUMNS), **options)


def row_filter(**options: Any) -> fields.Dict:
    return fields.Dict(**about("A filter in MongoDB's syntax."), **options)


class DryRunSchema(Schema):
    dry_run = fields.Boolean(load_default=False, **about("Check the request, and change nothing."))


def would_change() -> fields.List[str]:
    return fields.List(
        fields.String(), **about("From a dry run: the fields that differ from what is stored.")
    )


class ChoiceSchema(Schema):
    option = fields.String(required=True)
    value = fields.Raw(required=True)
    example = fields.String(required=True, **about("What the text in doubt is then read as."))


class ErrorSchema(Schema):
    message = fields.String(required=True)
    type = fields.String(required=True)
    code = fields.Integer(required=True)
    field = fields.String(**about("The request's field, or the upload's column, that is at fault."))
    row = fields.Integer(**about("The upload's row or line that is at fault."))
    choices = fields.List(
        fields.Nested(ChoiceSchema), **about("Options that would settle an upload's error.")
    )
    retryable = fields.Boolean(**about("Under /api/v1: whether the same request may succeed later."))


class ErrorResponseSchema(Schema):
    error = fields.Nested(ErrorSchema, required=True)


class PagingSchema(Schema):
    page_size = fields.Integer(
        load_default=limits.DEFAULT_PAGE_SIZE, validate=validate.Range(1, limits.MAX_PAGE_SIZE)
    )
    page_token = fields.String()


class PointInTimeSchema(Schema):
    snapshot_id = SnapshotId(allow_none=True)
    as_of = Time(allow_none=True, **about("A commit time."))
    ref = fields.String(allow_none=True, **about("A branch or tag."))

    @validates_schema
    def _at_most_one(self, data: Mapping[str, Any], **_: Any) -> None:
        if len(given := [key for key in ("snapshot_id", "as_of", "ref") if data.get(key) is not None]) > 1:
            raise ValidationError("Give only one of snapshot_id, as_of and ref.", given[1])


def take_point(body: dict[str, Any]) -> PointInTime:
    """Removes the point in time from a request, and returns it."""
    return PointInTime(body.pop("snapshot_id", None), body.pop("as_of", None), body.pop("ref", None))


def requested_page(query: Mapping[str, Any]) -> PageRequest:
    return page_request(query["page_size"], query.get("page_token"), field="page_token")


@cache
def page_of(item: type[Schema]) -> type[Schema]:
    """The schema that dumps a `Page`."""

    def next_token(page: Page[Any]) -> str | None:
        return page_token(page.next_key)

    members = {
        "items": fields.List(fields.Nested(item), required=True),
        "next_page_token": fields.Function(next_token, metadata={"type": ["string", "null"]}),
    }
    return type(f"{item.__name__.removesuffix('Schema')}PageSchema", (Schema,), members)
