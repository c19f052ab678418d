import zlib
from dataclasses import replace
from io import BytesIO
from random import Random

import fastavro
import orjson
import pyarrow as pa
import pytest
import zstandard
from pyiceberg.manifest import DataFileContent

from catalog_store.formats.iceberg.scan import avro, manifests, segments
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.scan.rest import plan_scan
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.filters import EVERYTHING
from catalog_store.model.location import Location
from tests.formats.pruning.tables import Table, data_file_schema, rewrite

ROWS = [{"x": 1, "y": "a"}]
SYNC = bytes(16)
QUESTIONS = [
    lambda table: table.call("ensure_confined", table.snapshot_id),
    lambda table: table.call("plan", table.snapshot_id, table.parse({"x": 1, "y": "a"})),
    lambda table: table.call("plan_json", table.snapshot_id, EVERYTHING),
    lambda table: table.call("diff", None, table.snapshot_id),
    lambda table: table.call("live_rows", table.snapshot_id),
    lambda table: plan_scan(table.planner, table.files, table.metadata, {"stats-fields": ["x"]}),
]


@pytest.fixture
def table(tmp_path):
    table = Table(tmp_path / "table", {"x": "int32", "y": "string"}, ["x"])
    table.add(f=ROWS)
    return table


def assert_refused(table, naming):
    for ask in QUESTIONS:
        with pytest.raises(DamagedTableError) as raised:
            ask(table)
        assert naming in raised.value.message


def encode(kind, value):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, kind, value)
    return stream.getvalue()


def container(schema, codec, count, block):
    meta = {"avro.schema": orjson.dumps(schema), "avro.codec": codec.encode()}
    header = b"Obj\x01" + encode({"type": "map", "values": "bytes"}, meta) + SYNC
    return header + encode("long", count) + encode("bytes", block) + SYNC


def schema_and_block(path):
    blocks = fastavro.block_reader(BytesIO(path.read_bytes()))
    return orjson.loads(blocks.metadata["avro.schema"]), next(iter(blocks)).bytes_.getvalue()


@pytest.mark.parametrize("content", [DataFileContent.DATA, DataFileContent.POSITION_DELETES])
@pytest.mark.parametrize(
    "path",
    ["file://{}-sibling/f", "file://{}/../f", "file://host{}/f", "s3://bucket{}/f", "data/f", "{}/a\nb"],
)
def test_a_file_outside_the_table_is_refused(table, content, path):
    table.append(table.file("f", ROWS, content=content, file_path=path.format(table.folder)))

    assert_refused(table, table.manifest_file().name)


@pytest.mark.parametrize("path", ["{}/f", "file:{}/f", "file://{}/data//f"])
def test_other_spellings_of_the_tables_location_are_accepted(table, path):
    table.append(table.file("f", ROWS, file_path=path.format(table.folder)))

    assert table.call("live_rows", table.snapshot_id) == 2


def test_a_manifest_or_list_outside_the_table_is_not_read(table, tmp_path):
    other = Table(tmp_path / "other", {"x": "int32", "y": "string"}, ["x"])
    other.add(f=ROWS)
    table.commit(other.manifests)
    assert_refused(table, str(other.manifest_file()))
    assert set(table.store.reads) == {table.list_file().name}

    table.document["snapshots"][-1]["manifest-list"] = str(other.list_file())
    assert_refused(table, str(other.list_file()))


def test_removing_the_foreign_file_repairs_the_table(table):
    foreign = table.file("f", ROWS, file_path="file:///elsewhere/f")
    table.commit([table.write_manifest(deleted=[foreign]), *table.manifests], "delete")

    assert table.call("live_rows", table.snapshot_id) == 1


def test_what_is_cached_serves_no_other_table_or_location(table):
    table.plan()
    table.store.reads.clear()

    table.files = replace(table.files, table_id="another")
    table.plan()
    assert len(table.store.reads) == 2

    table.files = replace(table.files, locations=[Location.parse(str(table.folder / "metadata"))])
    assert_refused(table, table.path("f"))


@pytest.mark.parametrize("which", [Table.manifest_file, Table.list_file])
@pytest.mark.parametrize("keep", [None, 0, 3, 100, -1, -20])
def test_a_missing_or_shortened_file_is_named(table, which, keep):
    path = which(table)
    content = path.read_bytes()
    path.unlink()
    if keep is not None:
        path.write_bytes(content[:keep])

    assert_refused(table, path.name)


def test_a_manifest_that_lost_whole_blocks_is_named(table):
    content = table.manifest_file().read_bytes()
    table.manifest_file().write_bytes(content[: content.index(content[-16:]) + 16])

    assert_refused(table, "cut short")


@pytest.mark.parametrize("which", [Table.manifest_file, Table.list_file])
def test_a_changed_byte_raises_nothing_but_damage(table, which):
    rng, path, refused = Random(1), which(table), 0
    schema, block = schema_and_block(path)
    for place in range(len(block)):
        path.write_bytes(container(schema, "null", 1, block[:place] + rng.randbytes(1) + block[place + 1 :]))
        table.planner = IcebergPlanner(2**20)
        try:
            for ask in QUESTIONS:
                ask(table)
        except DamagedTableError:
            refused += 1

    assert refused > len(block) / 2


@pytest.mark.parametrize(
    "kind",
    [
        {"type": "array", "items": "null"},
        {"type": "array", "items": {"type": "record", "name": "empty", "fields": []}},
        {"type": "array", "items": {"type": "fixed", "name": "nothing", "size": 0}},
        {"type": "record", "name": "loop", "fields": [{"name": "next", "type": "loop"}]},
        "bytes",
    ],
)
def test_a_length_that_no_bytes_back_is_refused(table, kind):
    schema, _ = schema_and_block(table.manifest_file())
    schema["fields"].insert(0, {"name": "first", "type": kind})
    table.manifest_file().write_bytes(container(schema, "null", 1, encode("long", 2**40)))

    assert_refused(table, table.manifest_file().name)


def test_a_block_is_inflated_no_further_than_the_limit(table, monkeypatch):
    monkeypatch.setattr(avro, "MAX_METADATA_BYTES", 10_000)
    schema, _ = schema_and_block(table.manifest_file())
    table.manifest_file().write_bytes(container(schema, "deflate", 1, zlib.compress(bytes(10**6), wbits=-15)))

    assert_refused(table, "holds too much")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (avro, "MAX_RECORDS"),
        (avro, "MAX_INFLATED_BYTES"),
        (manifests, "MAX_DECODED_BYTES"),
        (segments, "_MAX_SEGMENT_BYTES"),
    ],
)
def test_manifests_that_hold_too_much_are_refused(table, monkeypatch, module, limit):
    table.add(**{f"g{n}": ROWS for n in range(20)})
    table.commit(table.manifests[:1])
    monkeypatch.setattr(module, limit, 10 if limit == "MAX_RECORDS" else 1000)

    assert_refused(table, table.manifest_file().name)


def test_a_list_that_repeats_a_manifest_is_refused(table):
    table.commit(table.manifests * 2)

    assert_refused(table, "twice")


def test_a_manifest_of_another_spec_is_refused(table):
    rewrite(table.list_file(), lambda _, records: records[0].update(partition_spec_id=1))
    assert_refused(table, "spec 1")

    table.set_partitioning([])
    assert_refused(table, "do not fit")


def test_a_field_of_the_wrong_type_is_refused(table):
    def as_text(schema, records):
        next(field for field in data_file_schema(schema)["fields"] if field["field-id"] == 103)["type"] = (
            "string"
        )
        records[0]["data_file"]["record_count"] = "many"

    rewrite(table.manifest_file(), as_text)

    assert_refused(table, table.manifest_file().name)


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz", "zstandard", "snappy"])
def test_every_codec_is_read(table, codec):
    path = table.manifest_file()
    schema, block = schema_and_block(path)
    if codec == "zstandard":
        path.write_bytes(container(schema, codec, 1, zstandard.compress(block)))
    elif codec == "snappy":
        packed = pa.compress(block, "snappy", asbytes=True) + zlib.crc32(block).to_bytes(4)
        path.write_bytes(container(schema, codec, 1, packed))
    else:
        rewrite(path, codec=codec)

    assert table.kept({"y": "a"}) == {"f"}


def test_a_block_longer_than_the_decoders_window_is_read_whole(table, monkeypatch):
    monkeypatch.setattr(avro, "MAX_RECORD_BYTES", 1000)
    table.add(**{f"g{n}": ROWS for n in range(150)})

    assert len(table.kept()) == 151
