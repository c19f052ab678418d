"""A Delta table as other clients reach it, with nothing but what the API hands out."""

import json
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake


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
