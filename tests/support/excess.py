"""Requests past each stated limit, and an API whose memory is capped to take them."""

import gzip
import json
import resource
from contextlib import contextmanager
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.model import limits
from tests.support.servers import Server

CAP_BYTES = 512 * limits.MIB
_PARQUET, _ARROW = "application/vnd.apache.parquet", "application/vnd.apache.arrow.stream"


@contextmanager
def capped_api(folder):
    """A table, and the one process that serves it, which can take `CAP_BYTES` more than it has at rest."""
    # Arrow's own allocator reserves a gigabyte that it has not touched, and the cap would count that.
    server = Server(folder, {"ARROW_DEFAULT_MEMORY_POOL": "system"}, ["--no-worker", "--workers", "1"])
    try:
        table = server.operator.new_tenant().new_table({"id": "int64", "text": "string"}, "t")
        table.post("rows?wait=0", [{"id": 1}], expect=202)
        process = server.descendants("api_process")[1]
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + CAP_BYTES,) * 2)
        yield table, process
    finally:
        server.stop()


def upload(media_type, body, **headers):
    return "POST", "{table}/rows?wait=0", body, {"Content-Type": media_type, **headers}


def gzip_bomb(mebibytes, start=b"text\n", filler=b"x"):
    return gzip.compress(start) + gzip.compress(filler * (limits.MIB // len(filler))) * mebibytes


def _post(path, body):
    return "POST", path, body if isinstance(body, str | bytes) else json.dumps(body), {}


def _new_table(columns=({"name": "id", "type": "int64"},), **fields):
    return _post("{tenant}/namespaces/db/tables", {"name": "new", "columns": columns, **fields})


def _filter(document):
    return _post("{table}/plan", {"filter": document})


def _events(events):
    listed = [{"sequence": 1, "operation": "DELETE", "table": "t", "rowId": 1} | event for event in events]
    return _post("{tenant}/cdc", {"sourceDoId": "a", "sequenceNumber": 1, "events": listed})


def _varint(number):
    """As Thrift writes a number that takes five bytes."""
    return bytes((2 * number >> 7 * place) & 127 | (128 if place < 4 else 0) for place in range(5))


def _understated_parquet():
    """Its one page says that it holds 2 GiB, and its footer a small part of that."""
    size = 2**27 + 1000
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    schema = pa.schema([pa.field("text", pa.string(), nullable=False)])
    rows = pa.table([pa.repeat("x" * (size // 1024 - 4), 1024)], schema)
    pq.write_table(rows, sink := BytesIO(), data_page_size=limits.GIB, **options)
    honest = sink.getvalue()
    assert honest[7:12] == _varint(size // 1024 * 1024)
    return honest[:7] + _varint(2**31 - 1) + honest[12:]


def _parquet_of_nulls():
    group = pa.table({"id": pa.nulls(2**26, pa.int64())})
    with pq.ParquetWriter(sink := BytesIO(), group.schema, max_rows_per_page=2**26) as writer:
        for _ in range(1 + limits.MAX_UPLOAD_ROWS // len(group)):
            writer.write_table(group, row_group_size=len(group))
    return sink.getvalue()


def _arrow_bomb():
    rows = pa.table({"id": pa.repeat(0, limits.GIB // 8 + 1)})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink := BytesIO(), rows.schema, options=options) as writer:
        writer.write_table(rows)
    return sink.getvalue()


def _nested(levels):
    return '{"filter":' + '{"$not":' * levels + '{"id":1}' + "}" * (levels + 1)


_CHANGE = {"identifier": {"namespace": ["db"], "name": "t"}, "updates": []}
# Each makes a method, a path, a body and headers.
REQUESTS = {
    "a JSON request": lambda: ("POST", "{table}/query", iter([b" " * limits.MIB] * 17), {}),
    "a gzipped JSON request": lambda: (
        "POST",
        "{table}/query",
        gzip_bomb(1000),
        {"Content-Encoding": "gzip"},
    ),
    "a gzipped CSV row of 600 MiB": lambda: upload("text/csv", gzip_bomb(600)),
    "a gzipped JSON row of 600 MiB": lambda: upload("application/json", gzip_bomb(600, b'[{"text":"')),
    "a gzipped NDJSON row of 600 MiB": lambda: upload("application/x-ndjson", gzip_bomb(600, b'{"text":"')),
    "a Parquet page of 2 GiB": lambda: upload(_PARQUET, _understated_parquet()),
    "a billion rows of Parquet": lambda: upload(_PARQUET, _parquet_of_nulls()),
    "an Arrow batch of over 1 GiB": lambda: upload(_ARROW, _arrow_bomb()),
    "paths": lambda: _post("{table}/import", {"paths": ["/a.csv"] * 500_000}),
    "a request's first line": lambda: ("GET", "{table}?" + "x" * 20_000, None, {}),
    "a name": lambda: _new_table(name="n" * 10_000_000),
    "a namespace's levels": lambda: _post("{tenant}/namespaces", {"name": ["n"] * 1_000_000}),
    "a location": lambda: _post(
        "{tenant}/namespaces/db/register", {"name": "n", "location": "/x" * 5_000_000}
    ),
    "columns": lambda: _new_table([{"name": f"c{n}", "type": "int64"} for n in range(300_000)]),
    "a type's nesting": lambda: _new_table([{"name": "c", "type": "list<" * 1_000_000 + "int64"}]),
    "properties": lambda: _new_table(properties={str(n): "" for n in range(1_000_000)}),
    "tables in a transaction": lambda: _post(
        "{v1}/transactions/commit", {"table-changes": [_CHANGE] * 200_000}
    ),
    "a filter's levels": lambda: _post("{table}/plan", _nested(500)),
    "JSON's levels": lambda: _post("{table}/plan", _nested(1_000_000)),
    "a filter's parts": lambda: _filter({"$or": [{"id": 1}] * 1_000_000}),
    "a filter's values": lambda: _filter({"id": {"$in": [1] * 4_000_000}}),
    "a filter's fractions": lambda: _filter({"id": {"$in": [1.5] * 3_000_000}}),
    "a pattern": lambda: _filter({"text": {"$regex": "(a" * 5_000_000}}),
    "`limit`": lambda: _post("{table}/query", {"limit": limits.MAX_QUERY_ROWS + 1}),
    "`page_size`": lambda: ("GET", "{tenant}/namespaces?page_size=1001", None, {}),
    "`wait`": lambda: _post("{table}/query?wait=601", {}),
    "a batch's events": lambda: _events([{}] * 200_000),
    "a batch's tables": lambda: _events({"table": f"t{n}"} for n in range(100_000)),
}


def send(table, request):
    method, path, body, headers = request
    path = path.format(table=table.base, tenant=table.tenant.base, v1=table.tenant.v1.base)
    return table.send(method, path, data=body, headers=headers)
