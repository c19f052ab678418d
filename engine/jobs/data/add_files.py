"""Commits Parquet files that a user has already written into the table's location."""

from catalog_store.data.job_kinds import AddFilesParameters
from catalog_store.formats.base import Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.model.location import Location
from engine.context import JobContext
from engine.formats import in_spark


def run(context: JobContext, parameters: AddFilesParameters) -> CommitResult:
    # A vacuum that began before this job was asked for may be deleting its files as orphans.
    while context.catalog.maintenance.is_vacuuming(context.open_table()) and not context.stopped.wait(0.2):
        pass
    files = [Location.parse(path) for path in parameters["paths"]]

    def change(table: Table) -> None:
        in_spark(context, table).add_files(files, overwrite=parameters["mode"] == "overwrite")

    return context.write(change)
