"""One Spark scan over the Iceberg files of many tenants, staged as Iceberg's own rewrites stage theirs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import orjson
from pyspark.sql import DataFrame

from catalog_store.catalog.rest.client_config import client_config
from catalog_store.fleet.iceberg_pooling import FileLayout, TenantTasks, pooled_table
from catalog_store.fleet.planning import Member, for_each, on_behalf_of
from catalog_store.jobs.queue import JOB_USER
from catalog_store.model import types
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.limits import MIB
from catalog_store.model.records import new_id
from engine.context import JobContext
from engine.formats.iceberg.table import needs_row_reader

_CATALOG = "pools"
# Short tasks, since a tenant's own query gets a core only when one of them ends.
_SPLIT_BYTES = 32 * MIB
_OPEN_FILE_BYTES = MIB


def read_pool(
    context: JobContext, layout: FileLayout, shares: Sequence[tuple[Member, TenantTasks]], cleanups: ExitStack
) -> DataFrame:
    """It has `_tenant`, and the layout's columns by their `pooled_name`. It can be used until `cleanups` close."""
    iceberg = context.jvm.org.apache.iceberg
    session = context.session
    name = f"pool_{new_id()}"
    document, planned = pooled_table(layout, [share for _, share in shares])
    if layout.needs_credentials:
        files = _buckets(context, shares)
        cleanups.callback(files.close)
    else:
        files = iceberg.hadoop.HadoopFileIO(session._jsparkSession.sessionState().newHadoopConf())
    metadata = iceberg.TableMetadataParser.fromJson(name, orjson.dumps(document).decode())
    table = iceberg.BaseTable(iceberg.StaticTableOperations(metadata, files), name)
    parser = iceberg.rest.TableScanResponseParser
    tree = _in_java(context, planned)
    tasks = parser.parseFileScanTasks(tree, parser.parseDeleteFiles(tree, table.specs()), table.specs(), True)

    tables = iceberg.spark.SparkTableCache.get()
    task_sets = iceberg.spark.ScanTaskSetManager.get()
    tables.add(name, table)
    cleanups.callback(tables.remove, name)
    task_sets.stageTasks(table, name, tasks)
    cleanups.callback(task_sets.removeTasks, table, name)
    session.conf.set(f"spark.sql.catalog.{_CATALOG}", "org.apache.iceberg.spark.SparkRewriteTableCatalog")
    options = {"split-size": str(_SPLIT_BYTES), "file-open-cost": str(_OPEN_FILE_BYTES)}
    # The vectorised reader fails on a shredded variant too.
    has_variant = any(types.holds(column.type, types.VARIANT) for column in layout.columns)
    if has_variant or needs_row_reader(layout.columns):
        options["vectorization-enabled"] = "false"
    return session.read.options(**options).table(f"{_CATALOG}.{name}")


def _in_java(context: JobContext, document: object) -> Any:
    return context.jvm.org.apache.iceberg.util.JsonUtil.mapper().readTree(orjson.dumps(document).decode())


def _buckets(context: JobContext, shares: Sequence[tuple[Member, TenantTasks]]) -> Any:
    """A reader that takes each file from its own tenant's store, with keys for that one table."""
    iceberg = context.jvm.org.apache.iceberg
    members = {member.name: member for member, _ in shares}
    prefixes: dict[str, str] = {}
    for member, share in shares:
        with on_behalf_of(member):
            prefixes |= dict.fromkeys(_prefixes(member, share), member.name)

    def config_of(member: Member) -> dict[str, str]:
        # Keys are renewed, and requests signed, through the warehouse `fleet`.
        scope = replace(member.scope, in_fleet=True)
        tabular = member.tabular
        access = context.catalog.storage_access.for_entry(scope, tabular)
        config = client_config(scope, tabular.name, tabular.id, access)
        if signer := config.get("s3.signer.endpoint"):
            # Java's REST catalog would set this one.
            config["rest.remote-signing.endpoint"] = signer
        return config

    configs = _in_java(context, dict(zip(members, for_each(list(members.values()), config_of), strict=True)))
    credential = iceberg.io.StorageCredential.create
    config = iceberg.util.JsonUtil.getStringMap
    files = iceberg.aws.s3.S3FileIO()
    files.initialize(
        {
            "uri": context.catalog.settings.url,
            "rest.auth.type": "basic",
            "rest.auth.basic.username": JOB_USER,
            "rest.auth.basic.password": context.claim.token,
        }
    )
    files.setCredentials([credential(prefix, config(tenant, configs)) for prefix, tenant in prefixes.items()])
    return files


def _prefixes(member: Member, share: TenantTasks) -> set[str]:
    """The reader picks keys by a path's text, and with none that fit would look for the machine's own."""
    spellings = [
        f"{scheme}://{folder.bucket}/{folder.key}/"
        for folder in member.tabular.locations
        for scheme in ("s3", "s3a", "s3n")
    ]
    found = set()
    for path in share.paths():
        if (prefix := next(filter(path.startswith, spellings), None)) is None:
            raise DamagedTableError(f"A query across tenants needs s3:// paths inside the table, not {path}")
        found.add(prefix)
    return found
