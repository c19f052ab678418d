from collections.abc import Mapping
from typing import Any

import orjson
from flask import Response, request
from marshmallow import Schema, fields, validate

from app.api.jobs.results import (
    SPARK_CALL,
    ResultColumnSchema,
    WaitSchema,
    WriteResultSchema,
    answer,
    answer_again,
)
from app.api.shared import TABLE, SnapshotId, about, row_filter
from app.web import idempotency
from app.web.context import catalog, json_response, whole_body
from app.web.routes import Blueprint
from catalog_store.data.job_kinds import DELETE, UPDATE, UPLOADS
from catalog_store.data.writes import Load
from catalog_store.model import exact_json, limits
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, TooLargeError, UnsupportedMediaTypeError
from catalog_store.model.names import TableName
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column
from catalog_store.rows.formats import UPLOAD_FORMATS, UPLOAD_MEDIA_TYPES, RowFormat, UploadFormat
from catalog_store.rows.options import PERCENT_READINGS
from catalog_store.rows.upload import ReadOptions, digest_of_upload, open_upload

blueprint = Blueprint("rows", __name__, description="Writes, each a Spark job that is all or nothing")

_MODES = list(UPLOADS)
_WRITE: dict[str, Any] = {"returns": WriteResultSchema, "others": SPARK_CALL}
_ANY_UPLOAD = {
    "requestBody": {
        "required": True,
        "description": "Rows, gzipped or not.",
        "content": {
            kind.media_type: {
                "schema": {"type": "array", "items": {"type": "object"}}
                if kind == RowFormat.JSON
                else {"type": "string"}
            }
            for kind in UPLOAD_FORMATS.values()
        },
    }
}


class ExpectedSnapshotId(SnapshotId):
    def _deserialize(self, value: object, *args: Any, **kwargs: Any) -> Any:
        return None if value == "none" else super()._deserialize(value)


class WriteConditionsSchema(WaitSchema):
    ref = fields.String(**about("The branch to write to."))
    expected_snapshot_id = ExpectedSnapshotId(
        **about("Answer 409 unless the branch is at this snapshot, or `none`.")
    )


class ReadOptionsSchema(Schema):
    delimiter = fields.String(**about("One character, or `tab`."))
    decimal = fields.String(**about("The decimal mark: `.` or `,`."))
    date_format = fields.String(**about("A strptime pattern, such as `%d/%m/%Y`."))
    null = fields.List(fields.String(), **about("Texts that mean null, in text columns too."))
    encoding = fields.String(**about("UTF-8 by default."))
    header_row = fields.Integer(
        **about("The line of a CSV file's header, from 1. Lines above it are left out.")
    )
    skip_rows = fields.Integer(
        **about("Lines to leave out after the header. 0 loads a row that looks like units.")
    )
    skip_last = fields.Integer(
        **about("Lines to leave out at the end. 0 loads a row that looks like a total.")
    )
    sheet = fields.String(**about("In a workbook. By default the only one with data."))
    percent = fields.String(
        validate=validate.OneOf(PERCENT_READINGS), **about("Whether `12%` is 0.12 or 12.")
    )


_READ_OPTIONS = tuple(ReadOptionsSchema().fields)


class UploadQuerySchema(WriteConditionsSchema, ReadOptionsSchema):
    mode = fields.String(load_default="append", validate=validate.OneOf(_MODES))
    filter = fields.String(**about("A filter as JSON. An overwrite then replaces only the rows that match."))
    create = fields.Boolean(load_default=False, **about("Make a missing table from the rows."))
    format = fields.String(load_default="iceberg", **about("The format of a table that `create` makes."))
    merge_schema = fields.Boolean(load_default=False, **about("Add the columns that the table lacks."))
    types = fields.String(**about('Types for new columns, as JSON such as `{"amount": "decimal(12,2)"}`.'))
    dry_run = fields.Boolean(
        load_default=False, **about("Store nothing, and answer with how it would be read.")
    )


class PreviewColumnSchema(ResultColumnSchema):
    new = fields.Boolean(**about("Whether the upload adds it."))
    proposed_type = fields.String(allow_none=True, **about("What to send in `types` for exact sums."))


class UploadResultSchema(WriteResultSchema):
    """A dry run has the last four fields, and a load the others."""

    columns = fields.List(fields.Nested(PreviewColumnSchema), **about("Those that the upload has."))
    rows = fields.Integer()
    sample = fields.Function(
        lambda preview: [orjson.Fragment(row) for row in preview.sample],
        **about("The first rows, as they would be stored.", type="array", items={"type": "object"}),
    )
    options = fields.Dict(**about("Those that were given, and those that the file has settled."))


class RowDeletionSchema(Schema):
    filter = row_filter(required=True)


class RowUpdateSchema(RowDeletionSchema):
    set = fields.Dict(
        required=True, validate=validate.Length(min=1), **about("New values, by column or dotted path.")
    )


class FilesSchema(Schema):
    paths = fields.List(
        fields.String(), required=True, validate=validate.Length(1, limits.MAX_PATHS_PER_REQUEST)
    )
    mode = fields.String(load_default="append", validate=validate.OneOf(_MODES[:2]))


class ImportSchema(FilesSchema):
    format = fields.String(required=True, validate=validate.OneOf(list(UPLOAD_FORMATS)))
    mode = fields.String(load_default="append", validate=validate.OneOf(_MODES))
    options = fields.Nested(ReadOptionsSchema)


def _conditions(query: Mapping[str, Any]) -> dict[str, Any]:
    return {key: query[key] for key in ("ref", "expected_snapshot_id") if key in query}


def _declared_types(text: str) -> tuple[Column, ...]:
    given = exact_json.loads(text, field="types")
    if not isinstance(given, dict) or not all(isinstance(spelled, str) for spelled in given.values()):
        raise InvalidInputError('types is an object, such as {"amount": "decimal(12,2)"}.', field="types")
    return tuple(Column(name, parse_type(spelled, field="types")) for name, spelled in given.items())


def _body_format() -> tuple[UploadFormat, bool]:
    """Return what the headers call the body, and whether it is gzipped."""
    if request.mimetype not in UPLOAD_MEDIA_TYPES:
        known = ", ".join(kind.media_type for kind in UPLOAD_FORMATS.values())
        raise UnsupportedMediaTypeError(f"Content-Type must be one of: {known}.", field="Content-Type")
    if (coding := (request.content_encoding or "identity").lower()) not in ("identity", "gzip"):
        raise UnsupportedMediaTypeError(
            "Content-Encoding must be gzip, or left out.", field="Content-Encoding"
        )
    if (request.content_length or 0) > limits.MAX_UPLOAD_BYTES:
        raise TooLargeError(
            f"An upload holds at most {limits.MAX_UPLOAD_BYTES:,} bytes: use import for more."
        )
    return UPLOAD_MEDIA_TYPES[request.mimetype], coding == "gzip"


def _uploaded_before(details: Mapping[str, Any], scope: Scope, table: TableName) -> Response:
    _, gzipped = _body_format()
    if digest_of_upload(whole_body(), gzipped=gzipped) != details["digest"]:
        raise idempotency.other_request()
    return answer_again(details, scope)


@blueprint.serve(
    f"POST {TABLE}/rows",
    Permission.WRITE,
    query=UploadQuerySchema,
    doc=_ANY_UPLOAD,
    streams_body=True,
    replay=_uploaded_before,
    returns=UploadResultSchema,
    others=SPARK_CALL,
)
def upload(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Response:
    """Append, overwrite or upsert rows, sent as JSON, NDJSON, CSV, Parquet, Arrow, a workbook or a zip of one file."""
    given = {key: query[key] for key in _READ_OPTIONS if key in query}
    if charset := request.mimetype_params.get("charset"):
        given.setdefault("encoding", charset)
    declared = _declared_types(query.get("types", "{}"))
    options = ReadOptions(null=tuple(given.pop("null", ())), types=declared, **given)
    bound = exact_json.loads(query["filter"], field="filter") if "filter" in query else None
    if "filter" in query and not isinstance(bound, dict):
        raise InvalidInputError('A filter is an object, such as {"id": 7}.', field="filter")
    load = Load(
        query["mode"],
        bound,
        query["format"] if query["create"] else None,
        query["merge_schema"],
        _conditions(query),
    )
    catalog().writes.target(scope, table, load)
    body_format, gzipped = _body_format()
    with open_upload(whole_body(), body_format, options, gzipped=gzipped) as rows:
        if query["dry_run"]:
            return json_response(
                UploadResultSchema().dump(catalog().writes.preview(scope, table, load, rows))
            )
        job = catalog().writes.upload(scope, table, load, rows)
    return answer(scope, job, query)


_WRITE_FROM_JSON = {"query": WriteConditionsSchema, "replay": answer_again, **_WRITE}


@blueprint.serve(f"POST {TABLE}/rows/delete", Permission.WRITE, body=RowDeletionSchema, **_WRITE_FROM_JSON)
def delete(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Delete the rows that match a filter."""
    return answer(scope, catalog().writes.change_rows(scope, table, DELETE, body, _conditions(query)), query)


@blueprint.serve(f"POST {TABLE}/rows/update", Permission.WRITE, body=RowUpdateSchema, **_WRITE_FROM_JSON)
def update(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Set columns in the rows that match a filter."""
    return answer(scope, catalog().writes.change_rows(scope, table, UPDATE, body, _conditions(query)), query)


@blueprint.serve(f"POST {TABLE}/import", Permission.WRITE, body=ImportSchema, **_WRITE_FROM_JSON)
def import_files(
    scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]
) -> Response:
    """Load files or folders from the tenant's allowed locations, in one commit."""
    return answer(scope, catalog().writes.import_files(scope, table, body, _conditions(query)), query)


@blueprint.serve(f"POST {TABLE}/files", Permission.WRITE, body=FilesSchema, **_WRITE_FROM_JSON)
def add_files(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Commit Parquet files that already lie in the table's location. Their statistics come from their footers."""
    return answer(scope, catalog().writes.add_files(scope, table, body, _conditions(query)), query)
