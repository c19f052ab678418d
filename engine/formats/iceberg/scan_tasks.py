"""Turns scan tasks that the catalog has planned into Iceberg's own."""

from collections.abc import Set
from typing import Any

import orjson
from pyspark.sql import DataFrame

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.stand_ins import StandIns
from catalog_store.model.records import new_id
from engine.context import JobContext


def read_tasks(context: JobContext, table: Any, tasks: Any) -> DataFrame:
    """Read a Java list of `FileScanTask`, with the schema and the keys of `table`, which is Java's."""
    iceberg = context.jvm.org.apache.iceberg
    catalog = f"{context.group}_files"
    name = f"files_{new_id()}"
    context.session.conf.set(
        f"spark.sql.catalog.{catalog}", "org.apache.iceberg.spark.SparkRewriteTableCatalog"
    )
    tables = iceberg.spark.SparkTableCache.get()
    task_sets = iceberg.spark.ScanTaskSetManager.get()
    tables.add(name, table)
    context.cleanups.callback(tables.remove, name)
    task_sets.stageTasks(table, name, tasks)
    context.cleanups.callback(task_sets.removeTasks, table, name)
    return context.session.table(f"{catalog}.{name}")


def parse_tasks(jvm: Any, tasks: Json, metadata: TableMetadata, table: Any, column_ids: Set[int]) -> Any:
    """Return a Java list of `FileScanTask`. `table` is Java's, and its schema has the columns `column_ids`."""
    iceberg = jvm.org.apache.iceberg
    stand_ins = StandIns(metadata)
    specs = jvm.java.util.HashMap()
    files = [*(task["data-file"] for task in tasks["file-scan-tasks"]), *tasks["delete-files"]]
    for spec_id in {file["spec-id"] for file in files}:
        spec = orjson.dumps(stand_ins.spec(spec_id)).decode()
        specs.put(spec_id, iceberg.PartitionSpecParser.fromJson(table.schema(), spec))
    for file in files:
        # Java has no type for a value that was made from a column that has been dropped.
        values = zip(metadata.specs[file["spec-id"]], file["partition"], strict=True)
        file["partition"] = [
            stand_ins.partition_value(field, value) if field["source-id"] in column_ids else None
            for field, value in values
        ]
    document = iceberg.util.JsonUtil.mapper().readTree(orjson.dumps(tasks).decode())
    return iceberg.rest.responses.FetchScanTasksResponseParser.fromJson(document, specs, True).fileScanTasks()
