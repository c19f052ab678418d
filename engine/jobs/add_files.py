"""Commits Parquet files that a user has already written into the table's location."""

from catalog_store.formats.base import Table
from catalog_store.model.location import Location
from engine.context import JobContext, Result
from engine.formats import in_spark


def run(context: JobContext) -> Result:
    files = [Location.parse(path) for path in context.parameters["paths"]]

    def change(table: Table) -> None:
        in_spark(context, table).add_files(files, overwrite=context.parameters["mode"] == "overwrite")

    return context.write(change)
