"""Reads an Avro file that a tenant wrote, in bounded memory.

fastavro's own file reader would inflate a block of any size and follow any schema,
and PyIceberg's does not check lengths against its buffer, so the blocks and the schema are handled here.
"""

import bz2
import lzma
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

import fastavro
import orjson
import pyarrow as pa
import zstandard

from catalog_store.formats.iceberg.scan.avro_columns import ColumnDecoder, Columns
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model.limits import GIB, MAX_METADATA_BYTES, MIB

MAX_INFLATED_BYTES = GIB
MAX_RECORDS = 2_000_000
# Statistics for the widest table take under half of this.
MAX_RECORD_BYTES = 2 * MIB

# Short-lived records cost the garbage collector least.
_BATCH_RECORDS = 100
_BATCH_BYTES = MIB // 4
_MAX_SCHEMA_BYTES = MIB // 4
_MAGIC = b"Obj\x01"
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_SYNC = {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}


def _record(name: str, *fields: Json) -> Any:
    return fastavro.parse_schema({"type": "record", "name": name, "fields": list(fields)})


_HEADER = _record("header", {"name": "meta", "type": {"type": "map", "values": "bytes"}}, _SYNC)
_BLOCK = _record("block", {"name": "count", "type": "long"}, {"name": "data", "type": "bytes"}, _SYNC)


class AvroReader:
    """Names fields by their Iceberg ids, and leaves dates, decimals and UUIDs as they are stored.

    A malformed file raises whatever the decoder happens to.
    """

    def __init__(self, names_by_id: Mapping[int, str]) -> None:
        self._names_by_id = names_by_id
        self._schema = lru_cache(maxsize=64)(lambda text: fastavro.parse_schema(self._plain_schema(text)))
        self._decoder = lru_cache(maxsize=64)(lambda text: _compiled(orjson.dumps(self._plain_schema(text))))

    def read(self, content: bytes) -> tuple[Json, Iterator[list[Json]]]:
        """The schema as it is read, and the records in batches."""
        stream = BytesIO(content)
        header = _read_header(stream)
        schema: Any = self._schema(header["meta"]["avro.schema"])
        return schema, _batches(_blocks(stream, len(content), header), schema)

    def read_columns(self, content: bytes) -> tuple[Json, Iterator[Columns]]:
        """The same, with each batch as columns."""
        stream = BytesIO(content)
        header = _read_header(stream)
        decoder = self._decoder(header["meta"]["avro.schema"])
        return decoder.schema, _column_batches(_blocks(stream, len(content), header), decoder)

    def _plain_schema(self, text: bytes) -> Any:
        if len(text) > _MAX_SCHEMA_BYTES:
            raise ValueError("its schema is too long")
        return _PlainSchema(self._names_by_id).rewrite(orjson.loads(text))


@lru_cache(maxsize=64)
def _compiled(plain_schema: bytes) -> ColumnDecoder:
    """Tables whose partitions differ only in their names share one."""
    return ColumnDecoder(orjson.loads(plain_schema))


def encode_like(original: bytes, schema: Any, records: Sequence[Json], meta: Mapping[str, str]) -> bytes:
    """Return a file with the original's header, plus `meta`. `schema` is the one that it was read with."""
    header = _read_header(BytesIO(original))
    header["meta"] |= {key: text.encode() for key, text in meta.items()} | {"avro.codec": b"deflate"}
    output = BytesIO()
    output.write(_MAGIC)
    fastavro.schemaless_writer(output, _HEADER, header)
    for start in range(0, len(records), _BATCH_RECORDS):
        batch = records[start : start + _BATCH_RECORDS]
        block = BytesIO()
        for record in batch:
            fastavro.schemaless_writer(block, schema, record)
        data = zlib.compress(block.getvalue(), wbits=-zlib.MAX_WBITS)
        fastavro.schemaless_writer(
            output, _BLOCK, {"count": len(batch), "data": data, "sync": header["sync"]}
        )
    return output.getvalue()


def _read_header(stream: BytesIO) -> Json:
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not an Avro file")
    start = BytesIO(stream.read(8 * MAX_RECORD_BYTES))
    header = _decode(start, _HEADER)
    stream.seek(len(_MAGIC) + start.tell())
    return header


class _PlainSchema:
    """Rewrites a schema into one with the same encoding, and refuses what no manifest needs."""

    def __init__(self, names_by_id: Mapping[int, str]) -> None:
        self._names_by_id = names_by_id
        self._sizes: dict[str, int] = {}
        self._named = 0

    def rewrite(self, node: Any, in_array: bool = False) -> Any:
        if isinstance(node, list):
            return [self.rewrite(branch) for branch in node]
        kind = node if isinstance(node, str) else node["type"]
        # An array of items that take no bytes could claim any length.
        if in_array and (kind == "null" or (kind == "record" and not node["fields"])):
            raise ValueError("its schema has an array of nothing")
        if kind in _PRIMITIVES:
            return kind
        if kind == "array":
            return {"type": "array", "items": self.rewrite(node["items"], True)}
        if kind == "map":
            return {"type": "map", "values": self.rewrite(node["values"], True)}
        self._named += 1
        named = {"name": f"type{self._named}"}
        if kind == "record":
            fields = [self._field(field, place, in_array) for place, field in enumerate(node["fields"])]
            return named | {"type": "record", "fields": fields}
        if kind == "fixed":
            kind = node["name"]
            self._sizes[kind.rpartition(".")[2]] = node["size"]
        # Only a fixed type may be named again, which rules out recursion.
        size = self._sizes.get(kind.rpartition(".")[2], 0)
        if size < 1:
            raise ValueError(f"its schema has the unexpected type {kind}")
        return named | {"type": "fixed", "size": size}

    def _field(self, field: Json, place: int, in_array: bool) -> Json:
        name = self._names_by_id.get(field.get("field-id", -1), f"field{place}")
        return {"name": name, "type": self.rewrite(field["type"], in_array)}


def _decode(stream: BytesIO, schema: Any) -> Any:
    return fastavro.schemaless_reader(stream, schema, None)


def _blocks(stream: BytesIO, length: int, header: Json) -> Iterator[tuple[int, bytes]]:
    codec = header["meta"].get("avro.codec", b"null").decode()
    records = inflated = 0
    while stream.tell() < length:
        block = _decode(stream, _BLOCK)
        if block["sync"] != header["sync"] or block["count"] < 0:
            raise ValueError("a block is damaged")
        data = _inflate(codec, block["data"], MAX_METADATA_BYTES + 1)
        records = records + block["count"]
        inflated = inflated + len(data)
        if records > MAX_RECORDS or inflated > MAX_INFLATED_BYTES or len(data) > MAX_METADATA_BYTES:
            raise ValueError("it holds too much")
        yield block["count"], data


def _inflate(codec: str, data: bytes, limit: int) -> bytes:
    """At most `limit` bytes of the block."""
    match codec:
        case "null":
            return data
        case "deflate":
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, limit)
        case "bzip2":
            return bz2.BZ2Decompressor().decompress(data, limit)
        case "xz":
            return lzma.LZMADecompressor(memlimit=limit).decompress(data, limit)
        case "zstandard":
            return zstandard.ZstdDecompressor().stream_reader(data).read(limit)
        case "snappy":
            # The block opens with its length, seven bits a byte, and closes with a checksum.
            last = next(place for place, byte in enumerate(data[:5]) if byte < 0x80)
            size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[: last + 1]))
            return pa.decompress(data[:-4], min(size, limit), "snappy", asbytes=True)
    raise ValueError(f"its codec {codec} is unknown")


def _column_batches(blocks: Iterator[tuple[int, bytes]], decoder: ColumnDecoder) -> Iterator[Columns]:
    columns: Columns = defaultdict(list)
    held = 0
    for count, data in blocks:
        start = 0
        while count:
            count, read = decoder.decode(
                data[start : start + 2 * MAX_RECORD_BYTES], count, _BATCH_BYTES, columns
            )
            start += read
            if (held := held + read) >= _BATCH_BYTES:
                yield columns
                columns = defaultdict(list)
                held = 0
        if start != len(data):
            raise ValueError("a block is longer than its records")
    if columns:
        yield columns


def _batches(blocks: Iterator[tuple[int, bytes]], schema: Any) -> Iterator[list[Json]]:
    for count, data in blocks:
        start = 0
        while count:
            # Python objects are far larger than their encoding, so the decoder sees a window at a time.
            window = BytesIO(data[start : start + 2 * MAX_RECORD_BYTES])
            while count and window.tell() <= MAX_RECORD_BYTES:
                batch: list[Json] = []
                while len(batch) < min(count, _BATCH_RECORDS) and window.tell() <= MAX_RECORD_BYTES:
                    batch.append(_decode(window, schema))
                count -= len(batch)
                yield batch
            start += window.tell()
        if start != len(data):
            raise ValueError("a block is longer than its records")
