"""A Delta table as other clients reach it, with nothing but what the API hands out."""

import json
import os
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from catalog_store.settings import read_settings
from engine.spark.jars import ensure_jars
from tests.clients.engines import printed
from tests.support.services import ROOT


def storage_options(table):
    access = table.get("credentials")
    if access["access"] == "local":
        return None
    return {
        "AWS_ENDPOINT_URL": access["endpoint"],
        "AWS_REGION": access["region"],
        "AWS_ACCESS_KEY_ID": access["access_key_id"],
        "AWS_SECRET_ACCESS_KEY": access["secret_access_key"],
        "AWS_SESSION_TOKEN": access["session_token"],
        "AWS_ALLOW_HTTP": "true",
    }


def open_with_deltalake(table, version=None):
    version = None if version is None else int(version)
    return DeltaTable(table.get()["location"], version, storage_options(table))


def read_with_deltalake(table, version=None):
    read = pa.table(open_with_deltalake(table, version).scan())
    # Arrow cannot sort its text views.
    return read.cast(
        pa.schema(f.with_type(pa.string()) if f.type == pa.string_view() else f for f in read.schema)
    )


def append_with_deltalake(table, rows):
    opened = open_with_deltalake(table)
    write_deltalake(opened, pa.Table.from_pylist(rows, pa.schema(opened.schema().to_arrow())), mode="append")


def ids_in_deltalake(table, version=None):
    return sorted(read_with_deltalake(table, version)["id"].to_pylist())


def register(tenant, folder, expect=201, name="adopted"):
    answer = tenant.post(
        "namespaces/db/register", {"name": name, "format": "delta", "location": str(folder)}, expect=expect
    )
    return tenant.table(name) if expect == 201 else answer


def log_folder(table):
    """Of a table on local files."""
    return Path(table.get()["metadata_location"].removeprefix("file://"))


def entry_path(table, version):
    return log_folder(table) / f"{version:020}.json"


def write_entry(table, version, *actions):
    entry_path(table, version).write_text("\n".join(map(json.dumps, actions)))


def action_in(table, version, kind):
    lines = map(json.loads, entry_path(table, version).read_text().splitlines())
    return next(line[kind] for line in lines if kind in line)


def plain_spark_settings():
    """Delta's runtime as it comes."""
    return {
        "spark.driver.extraClassPath": os.pathsep.join(map(str, ensure_jars(read_settings()))),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
    }


def spark_settings(table):
    """The table's name in Spark, and the options that `lakeward connect spark-delta` prints."""
    address = f"{table.tenant.name}.{table.namespace}.{table.name}"
    comment, _, command = printed("spark-delta", table.tenant, "--table", address).partition("\n")
    pairs = list(pairwise(shlex.split(command.replace("\\\n", ""))))
    options = dict(value.split("=", 1) for flag, value in pairs if flag == "--conf")
    return comment.split()[-1], options | {"spark.jars": dict(pairs)["--jars"]}


def run_in_another_spark(folder, conf, *statements):
    """Return the last statement's rows."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.formats.delta.outside_spark"],
        input=json.dumps({"conf": conf, "statements": statements}),
        capture_output=True,
        text=True,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])
