"""Commits Parquet files that a user has already written into the table's location."""

from catalog_store.formats.base import Table
from catalog_store.model.location import Location
from engine.context import JobContext, Result
from engine.formats import in_spark


def run(context: JobContext) -> Result:
    # A vacuum that began before this job was asked for may be deleting its files as orphans.
    while context.catalog.maintenance.is_vacuuming(context.open_table()) and not context.stopped.wait(0.2):
        pass
    files = [Location.parse(path) for path in context.parameters["paths"]]

    def change(table: Table) -> None:
        in_spark(context, table).add_files(files, overwrite=context.parameters["mode"] == "overwrite")

    return context.write(change)
