"""`lakeward connect spark-delta`: the command with which Spark writes one Delta table by its path."""

import shlex
from collections.abc import Mapping
from typing import Any

import click
from botocore.credentials import Credentials

from app.cli.client.addresses import Address
from app.cli.client.connection import Connection
from catalog_store.model.location import Location
from catalog_store.settings import read_settings
from catalog_store.storage.profile import BucketProfile
from engine.spark import s3a
from engine.spark.compiled import LOG_STORE_CLASS, ensure_compiled
from engine.spark.jars import DELTA_JARS, ICEBERG_AWS, ensure_jars


def delta_command(api: Connection, table: Address) -> tuple[str, dict[str, str]]:
    """Return the start of the command, below a comment that has the table's path, and Spark's options."""
    if api.call("GET", table.path)["format"] != "delta":
        raise click.ClickException(f"{table} is no Delta table: use `lakeward connect spark`.")
    access = api.call("GET", f"{table.path}/credentials")
    if access["access"] == "sign":
        raise click.ClickException(
            "This storage issues no keys, and Delta's runtime cannot have requests signed."
        )
    folder = Location.parse(access["locations"][0])
    jars = ensure_jars(read_settings(), (*DELTA_JARS, ICEBERG_AWS))
    options = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # Spark computes a partition by time in its session's zone.
        "spark.sql.session.timeZone": "UTC",
    }
    path = str(folder)
    if access["access"] == "vend":
        jars.append(ensure_compiled(LOG_STORE_CLASS, jars, jars[0].parent))
        options |= _bucket_options(folder, access)
        path = path.replace("s3:", "s3a:", 1)
    return f"# The table is delta.`{path}`\nspark-sql --jars {shlex.quote(','.join(map(str, jars)))}", options


def _bucket_options(folder: Location, access: Mapping[str, Any]) -> dict[str, str]:
    profile = BucketProfile(access["endpoint"], access["region"])
    keys = Credentials(access["access_key_id"], access["secret_access_key"], access["session_token"])
    hadoop = s3a.bucket_options(folder.bucket, profile, s3a.fixed_keys(keys))
    return {
        "spark.delta.logStore.s3a.impl": LOG_STORE_CLASS,
        **{f"spark.hadoop.{key}": value for key, value in hadoop.items()},
    }
