"""A long history is stored in sealed chunks, which no client may notice."""

import gzip

import orjson

from catalog_store.formats.iceberg import snapshot_list
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from tests.iceberg.bodies import create_table, set_ref, snapshot_of, update
from tests.support.tables import store_of

IDS = range(1_000_001, 1_000_301)


def add_many(table, ids):
    """One commit for all of them."""
    metadata = table.metadata()
    snapshots = []
    for snapshot_id in ids:
        snapshots.append(snapshot_of(metadata, snapshot_id))
        metadata["refs"] = {"main": {"snapshot-id": snapshot_id}}
        metadata["last-sequence-number"] += 1
    table.commit(*(update("add-snapshot", snapshot=one) for one in snapshots), set_ref("main", ids[-1]))
    return snapshots


def forget(api):
    api.catalog.resources.documents._cache.clear()


def test_every_snapshot_comes_back_from_the_database_and_the_file(api):
    table = create_table(api.operator.new_tenant())
    snapshots = add_many(table, IDS[:143])
    # The first of these seals a chunk.
    for snapshot_id in IDS[143:146]:
        forget(api)
        snapshots.append(table.append(snapshot_id)["snapshots"][-1])
    snapshots += add_many(table, IDS[146:])
    forget(api)

    loaded = table.get()

    assert [snapshot["snapshot-id"] for snapshot in snapshots] == list(IDS)
    assert loaded["metadata"]["snapshots"] == snapshots
    file = Location.parse(loaded["metadata-location"])
    assert orjson.loads(store_of(api).read(file, max_bytes=MIB)) == loaded["metadata"]


def test_a_long_history_is_compressed_for_a_client_that_asks(local_api):
    table = create_table(local_api.operator.new_tenant())
    add_many(table, IDS)
    plain = table.send("GET", headers={"Accept-Encoding": "identity"})
    packed = table.send("GET", headers={"Accept-Encoding": "gzip"}, stream=True)
    body = packed.raw.read()
    assert (packed.headers["Content-Encoding"], "Content-Encoding" in plain.headers) == ("gzip", False)
    assert gzip.decompress(body) == plain.content
    assert len(body) < len(plain.content) / 3


def test_an_append_decodes_no_sealed_snapshot(local_api, monkeypatch):
    table = create_table(local_api.operator.new_tenant())
    add_many(table, IDS)
    forget(local_api)
    monkeypatch.setattr(snapshot_list.Chunk, "snapshots", property(lambda _: 1 / 0))
    assert len(table.append(2_000_000)["snapshots"]) == len(IDS) + 1
    assert table.send("GET", "?snapshots=refs").status_code == 500


def test_a_sealed_snapshot_is_as_any_other(local_api):
    table = create_table(local_api.operator.new_tenant())
    snapshots = add_many(table, IDS)
    forget(local_api)
    again = snapshot_of(table.metadata(), IDS[0])
    assert "already exists" in table.refusal(update("add-snapshot", snapshot=again))
    # Its digits are part of a sealed snapshot's id.
    assert "unknown snapshot" in table.refusal(set_ref("tag", 100_000, "tag"))
    assert table.commit(set_ref("tag", IDS[1], "tag"))["refs"]["tag"]["snapshot-id"] == IDS[1]

    table.commit(update("remove-snapshots", snapshot_ids=[IDS[0], IDS[200]]))

    forget(local_api)
    assert table.metadata()["snapshots"] == snapshots[1:200] + snapshots[201:]


def test_a_snapshot_that_its_own_commit_seals_must_lie_in_the_table(local_api):
    table = create_table(local_api.operator.new_tenant())
    add_many(table, IDS)
    metadata = table.metadata()
    added = [snapshot_of(metadata, n, sequence_number=1000 + n) for n in range(1, 200)]
    added[0]["manifest-list"] = "file:///elsewhere/snap.avro"
    updates = [update("add-snapshot", snapshot=snapshot) for snapshot in added]
    assert "outside the table's location" in table.refusal(*updates)
