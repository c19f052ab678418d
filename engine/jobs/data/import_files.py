"""Loads files from a tenant's allowed locations. Each passes the checks of an upload, then Spark writes all at once."""

from collections.abc import Iterator
from itertools import chain

from catalog_store.data.job_kinds import ImportParameters
from catalog_store.data.writes import importable
from catalog_store.jobs.kinds import CommitResult
from catalog_store.jobs.private_tables import spool_rows
from catalog_store.model.errors import InvalidInputError, JobCancelledError, LakewardError, TooLargeError
from catalog_store.model.limits import MAX_IMPORT_FILE_BYTES
from catalog_store.model.location import Location
from catalog_store.rows.formats import UPLOAD_FORMATS
from catalog_store.rows.omissions import staged_columns
from catalog_store.rows.upload import ReadOptions, open_upload
from engine.context import JobContext
from engine.jobs.data.load import StagedRows, load


def run(context: JobContext, parameters: ImportParameters) -> CommitResult:
    catalog = context.catalog
    scope = context.claim.scope
    job = context.claim.job
    if catalog.job_queue.has_committed(context.claim.lease):
        return {}
    schema = context.open_table().schema()
    options = ReadOptions(**parameters.get("options", {}))
    key = schema.primary_key if parameters["mode"] == "upsert" else ()
    columns = staged_columns(schema.columns, key)
    files = []
    given = set[str]()
    omitted = set[int]()
    for location in dict.fromkeys(
        chain.from_iterable(_files_at(context, path) for path in parameters["paths"])
    ):
        if context.stopped.is_set():
            raise JobCancelledError("The import was stopped.")
        try:
            with (
                catalog.resources.warehouse.store(scope.tenant, location).open(location) as stream,
                open_upload(
                    stream,
                    UPLOAD_FORMATS[parameters["format"]],
                    options,
                    max_bytes=MAX_IMPORT_FILE_BYTES,
                    folders=location.parent.parts,
                ) as upload,
                spool_rows(upload.batches(schema.columns, key), columns) as spooled,
            ):
                files.append(catalog.private_tables.store_file(scope, job.id, spooled))
                given.update(upload.given_columns(schema.columns))
                omitted.update(upload.omitted_fields(schema.columns))
        except (InvalidInputError, TooLargeError) as error:
            raise LakewardError.from_record(
                {**error.to_record(), "message": f"{location}: {error.message}"}
            ) from None
    rows = sum(file.rows for file in files)
    context.note_result(rows_written=rows)
    scratch = catalog.private_tables.create(scope, job.id, columns, files)
    return load(context, parameters, StagedRows(scratch, rows, schema.schema_id, given, omitted))


def _files_at(context: JobContext, path: str) -> Iterator[Location]:
    """A file, or a folder's files at any depth, less those that writers hide, such as `_SUCCESS`."""
    scope = context.claim.scope
    location = importable(scope, path)
    store = context.catalog.resources.warehouse.store(scope.tenant, location)
    if location.parts and store.size(location) is not None:
        return iter([location])
    found = []
    for file in store.list(location):
        parts = file.location.parts[len(location.parts) :]
        if "_delta_log" in parts:
            raise InvalidInputError(
                f"{path} holds a Delta table, whose files include rows that it has deleted. "
                "Register the table, or export its rows.",
                field="paths",
            )
        if not any(map(_is_hidden, parts)):
            found.append(file.location)
    if not found:
        raise InvalidInputError(f"There are no files at {path}.", field="paths")
    return iter(found)


def _is_hidden(name: str) -> bool:
    """As in Spark, `_day=1` is a partition's folder."""
    return not name or name.startswith(".") or (name.startswith("_") and "=" not in name)
