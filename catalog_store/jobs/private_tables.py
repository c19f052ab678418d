"""Tables that one job alone can see: its upload, its result, and drafts of its table."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog.changes import Edit
from catalog_store.catalog.commits import Commits
from catalog_store.catalog.documents import Document, LoadedTable
from catalog_store.catalog.lookup import JOB_NAMESPACE
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.formats.iceberg.commit.apply import publish_draft
from catalog_store.formats.iceberg.scratch import ScratchFile as ScratchFile
from catalog_store.formats.iceberg.scratch import scratch_table, transport_columns
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.jobs import job_steps
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import CommitFailedError, ForbiddenError
from catalog_store.model.filters import EVERYTHING
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, Tabular, TabularState, new_id
from catalog_store.model.types import Column
from catalog_store.resources import Resources
from catalog_store.rows.transport import published_schema

# The names by which a job reaches its own table, and the rows that were uploaded for it.
TARGET = "target"
INPUT = "input"
_ROW_GROUP_BYTES = 16 * MIB


@dataclass(frozen=True, slots=True)
class Spooled:
    """Checked rows, as one Parquet file on this machine's disk."""

    path: Path
    columns: tuple[Column, ...]
    rows: int
    decoded_bytes: int


@contextmanager
def spool_rows(batches: Iterable[pa.RecordBatch], columns: Sequence[Column]) -> Iterator[Spooled]:
    carried = transport_columns(columns)
    schema = published_schema(carried)
    rows = 0
    decoded_bytes = 0
    with tempfile.NamedTemporaryFile(prefix="lakeward-rows-") as file:
        # Iceberg's vectorised reader cannot read the booleans in version 2 pages.
        with (
            pq.ParquetWriter(
                file.name,
                schema,
                compression="snappy",
                use_dictionary=False,
                write_statistics=False,
                data_page_version="1.0",
            ) as writer,
            ThreadPoolExecutor(1) as background,
        ):
            written = None
            for group in _row_groups(batches):
                # The cast changes only the nested fields' ids, and the types of ticks.
                conformed = group.rename_columns(schema.names).cast(schema)
                if written:
                    written.result()
                # A full group is written while the next is being read.
                if group.nbytes >= _ROW_GROUP_BYTES:
                    written = background.submit(writer.write_table, conformed)
                else:
                    writer.write_table(conformed)
                rows += len(group)
                decoded_bytes += group.nbytes
            if written:
                written.result()
        yield Spooled(Path(file.name), carried, rows, decoded_bytes)


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group = []
    size = 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group = []
            size = 0
    if group:
        yield pa.Table.from_batches(group)


def job_table(name: str) -> TableName:
    return TableName(JOB_NAMESPACE, name)


def insert(connection: Connection, loaded: LoadedTable) -> None:
    tabulars.insert(connection, loaded.tabular, loaded.document.compressed())


class PrivateTables:
    def __init__(self, resources: Resources, commits: Commits) -> None:
        self._resources = resources
        self._commits = commits
        self._tabulars = Tabulars(resources)

    def store_file(self, scope: Scope, job_id: str, spooled: Spooled) -> ScratchFile:
        location = scope.tenant.job_folder(job_id) / f"data/{new_id()}.parquet"
        self._resources.warehouse.store(scope.tenant, location).upload(location, spooled.path)
        return ScratchFile(location, spooled.rows, spooled.path.stat().st_size)

    def build(
        self, scope: Scope, job_id: str, columns: Sequence[Column], files: Sequence[ScratchFile], *, name: str
    ) -> LoadedTable:
        """A scratch table of these files, to be inserted. They may be in other jobs' folders of the tenant's."""
        folder = scope.tenant.job_folder(job_id)
        depth = len(folder.parts)
        folders = {folder, *(scope.tenant.job_folder(file.location.parts[depth - 1]) for file in files)}
        store = self._resources.warehouse.store(scope.tenant, folder)
        document = Document.of(
            scratch_table(store, folder / name, columns, [f for f in files if f.rows], now_ms=now_ms())
        )
        # Engines want a metadata file's path, but read the document that the catalog sends.
        return _private(
            scope,
            job_id,
            name,
            (folder, *folders - {folder}),
            str(folder / name / "metadata/unwritten.json"),
            document,
        )

    def create(
        self, scope: Scope, job_id: str, columns: Sequence[Column], files: Sequence[ScratchFile] = ()
    ) -> str:
        """From a running job. The name is new, so that two attempts never meet."""
        return self._add(
            scope, self.build(scope, job_id, transport_columns(columns), files, name=f"scratch_{new_id()}")
        )

    def small_input(self, job_id: str) -> pa.Table:
        """Return the rows of an upload that waits in the database."""
        with self._resources.database.read() as connection:
            content = jobs.read_input(connection, job_id)
        if content is None:
            raise ForbiddenError("The job has ended.")
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)

    def data_files(self, scope: Scope, name: str) -> list[ScratchFile]:
        loaded = self._tabulars.load(scope, job_table(name), Kind.TABLE, Permission.READ)
        files = self._resources.warehouse.files(scope.tenant, loaded.tabular)
        metadata = loaded.document.metadata
        plan = self._resources.planner.plan(files, metadata, metadata.current_snapshot_id, EVERYTHING)
        return [ScratchFile(files.locate(file.path), file.row_count, file.size_bytes) for file in plan.files]

    def open_draft(self, scope: Scope, job_id: str, base: LoadedTable, document: Json) -> str:
        """A copy of the job's table that takes any number of commits, none of which shows until it is published."""
        # With no log, the draft's commits cannot delete the table's old metadata files.
        draft = Document.of({**document, "metadata-log": []})
        unwritten = f"{document['location']}/metadata/unwritten.json"
        return self._add(
            scope, _private(scope, job_id, f"draft_{new_id()}", base.tabular.locations, unwritten, draft)
        )

    def publish_draft(self, scope: Scope, name: str, base: LoadedTable, action: str) -> None:
        draft = self._tabulars.load(scope, job_table(name), Kind.TABLE, Permission.WRITE)
        # The tenant may have been made read-only since the job began.
        with self._resources.database.read() as connection:
            scope = replace(scope, tenant=tenants.find_by_id(connection, scope.tenant.id) or scope.tenant)

        def transform(current: LoadedTable) -> Json:
            if current.tabular.metadata_location != base.tabular.metadata_location:
                raise CommitFailedError("The table changed while the job worked on it.")
            return publish_draft(current.document.parsed, draft.document.parsed, now_ms=now_ms())

        self._commits.commit(scope, [Edit(job_table(TARGET), Kind.TABLE, transform)], action)

    def _add(self, scope: Scope, loaded: LoadedTable) -> str:
        with self._resources.database.write() as connection:
            job_steps.ensure_leased(connection, scope)
            insert(connection, loaded)
        return loaded.tabular.name.name


def _private(
    scope: Scope, job_id: str, name: str, locations: tuple[Location, ...], file: str, document: Document
) -> LoadedTable:
    now = now_ms()
    tabular = Tabular(
        new_id(),
        scope.tenant.id,
        job_table(name),
        Kind.TABLE,
        ICEBERG,
        TabularState.PRIVATE,
        locations,
        file,
        0,
        now,
        now,
    )
    return LoadedTable(replace(tabular, job_id=job_id), document)
