from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flask import Response, request
from marshmallow import Schema, fields, validate

from app.api.jobs.results import SPARK_CALL, WaitSchema, WriteResultSchema, answer, answer_again
from app.api.shared import TABLE, SnapshotId, about, row_filter
from app.web import idempotency
from app.web.context import catalog, whole_body
from app.web.routes import Blueprint
from catalog_store.data.job_kinds import DELETE, UPDATE, UPLOADS
from catalog_store.data.writes import Load
from catalog_store.model import exact_json, limits
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, TooLargeError, UnsupportedMediaTypeError
from catalog_store.model.names import TableName
from catalog_store.rows.formats import MEDIA_TYPES, RowFormat
from catalog_store.rows.upload import ReadOptions, Upload, open_upload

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
            for kind in RowFormat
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


_READ_OPTIONS = tuple(ReadOptionsSchema().fields)


class UploadQuerySchema(WriteConditionsSchema, ReadOptionsSchema):
    mode = fields.String(load_default="append", validate=validate.OneOf(_MODES))
    filter = fields.String(**about("A filter as JSON. An overwrite then replaces only the rows that match."))
    create = fields.Boolean(load_default=False, **about("Make a missing table from the rows."))
    format = fields.String(load_default="iceberg", **about("The format of a table that `create` makes."))
    merge_schema = fields.Boolean(load_default=False, **about("Add the columns that the table lacks."))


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
    format = fields.String(required=True, validate=validate.OneOf([kind.value for kind in RowFormat]))
    mode = fields.String(load_default="append", validate=validate.OneOf(_MODES))
    options = fields.Nested(ReadOptionsSchema)


def _conditions(query: Mapping[str, Any]) -> dict[str, Any]:
    return {key: query[key] for key in ("ref", "expected_snapshot_id") if key in query}


@contextmanager
def _uploaded(options: ReadOptions) -> Iterator[Upload]:
    if request.mimetype not in MEDIA_TYPES:
        known = ", ".join(kind.media_type for kind in RowFormat)
        raise UnsupportedMediaTypeError(f"Content-Type must be one of: {known}.", field="Content-Type")
    if (coding := (request.content_encoding or "identity").lower()) not in ("identity", "gzip"):
        raise UnsupportedMediaTypeError(
            "Content-Encoding must be gzip, or left out.", field="Content-Encoding"
        )
    if (request.content_length or 0) > limits.MAX_UPLOAD_BYTES:
        raise TooLargeError(
            f"An upload holds at most {limits.MAX_UPLOAD_BYTES:,} bytes: use import for more."
        )
    with open_upload(
        whole_body(), MEDIA_TYPES[request.mimetype], options, gzipped=coding == "gzip"
    ) as upload:
        yield upload


def _uploaded_before(details: Mapping[str, Any], scope: Scope, table: TableName) -> Response:
    with _uploaded(ReadOptions()) as upload:
        if upload.digest != details["digest"]:
            raise idempotency.other_request()
    return answer_again(details, scope)


@blueprint.serve(
    f"POST {TABLE}/rows",
    Permission.WRITE,
    query=UploadQuerySchema,
    doc=_ANY_UPLOAD,
    streams_body=True,
    replay=_uploaded_before,
    **_WRITE,
)
def upload(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Response:
    """Append, overwrite or upsert rows, sent as JSON, NDJSON, CSV, Parquet or an Arrow stream."""
    given = {key: query[key] for key in _READ_OPTIONS if key in query}
    if charset := request.mimetype_params.get("charset"):
        given.setdefault("encoding", charset)
    options = ReadOptions(null=tuple(given.pop("null", ())), **given)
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
    with _uploaded(options) as rows:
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
