"""Sources and streams as release 0.1 stored them go on working."""

import sqlalchemy as sa
from alembic import command

from catalog_store.capture.model.events import Check, Destination
from catalog_store.capture.schema import capture_fingerprints, capture_sources
from catalog_store.capture.store import accounts, streams
from catalog_store.db.database import Database
from catalog_store.db.migrate import alembic_config, upgrade
from catalog_store.model.clock import now_ms
from tests.capture.debezium.envelopes import envelope, send
from tests.capture.worker import Worker

ROW = {"id": 1}
# By source: an envelope, and the sequence, bucket and fingerprint that release 0.1 stored for it.
STORED = {
    "pg": (envelope("u", 900, ROW), 900, 7716451687500737136, "D263B0E63465388D"),
    "my": (
        envelope("u", None, ROW, file="bin.000003", pos=100, row=7),
        3298534883435,
        859261151014200640,
        "6C0C60341FC4F071",
    ),
}
# Each comes next in its log, at a lower offset: it waited for a commit, or is in a compressed transaction.
NEXT = {
    "pg": envelope("u", 880, ROW, sequence='["950","880"]'),
    "my": envelope("u", None, ROW, file="bin.000003", pos=100, row=0),
}


def test_a_resent_envelope_is_known_and_the_next_one_wins(new_api):
    api = new_api()
    tenant = api.operator.new_tenant()
    tenant_id = api.catalog.authentication.authenticate(tenant.token, tenant.name).scope().tenant.id
    with api.catalog.resources.database.write() as connection:
        accounts.lock(connection, tenant_id)
        stream_id = streams.open_named(connection, tenant_id, Destination(("db",)), "users")
        for source, (_, sequence, bucket, fingerprint) in STORED.items():
            known = {"tenant_id": tenant_id, "id": source, "last_sequence": sequence, "deleted": False}
            connection.execute(sa.insert(capture_sources), known | {"seen_at": now_ms()})
            seen = {"stream_id": stream_id, "bucket": bucket, "fingerprints": bytes.fromhex(fingerprint)}
            connection.execute(sa.insert(capture_fingerprints), seen | {"seen_at": now_ms()})

    for source, (sent, *_) in STORED.items():
        assert send(tenant, sent, source=source)["status"] == "duplicate"
        assert send(tenant, NEXT[source], source=source)["accepted"] == 1
    worker = Worker(api)
    buffered = {part.source: part.events[0] for part in worker.read(worker.claim(seconds_later=60))[1]}
    for source, (_, sequence, *_) in STORED.items():
        assert (buffered[source].sequence > sequence, buffered[source].checks) == (True, 0)


def stored_by_the_first_release(api, last_sequence):
    tenant = api.operator.new_tenant()
    known = {"tenant_id": tenant.get()["id"], "id": "shop", "last_sequence": last_sequence, "deleted": False}
    with api.catalog.resources.database.write() as connection:
        accounts.lock(connection, known["tenant_id"])
        connection.execute(sa.insert(capture_sources), known | {"seen_at": now_ms()})
    return tenant


def buffered_events(api):
    worker = Worker(api)
    return [event for part in worker.read(worker.claim(seconds_later=60))[1] for event in part.events]


def test_a_snapshot_that_was_under_way_deletes_none_of_its_earlier_rows(new_api):
    api = new_api()
    tenant = stored_by_the_first_release(api, 3 << 40 | 157)
    place = {"file": "bin.000003", "pos": 157}
    send(
        tenant,
        [envelope("r", None, {"id": n}, snapshot=mark, **place) for n, mark in ((4, "true"), (5, "last"))],
    )
    assert [event.operation for event in buffered_events(api)] == ["INSERT", "INSERT"]


def test_a_change_behind_a_position_from_before_a_failover_does_not_lose_in_silence(new_api):
    api = new_api()
    tenant = stored_by_the_first_release(api, 412 << 40 | 900)
    lagging, fresh = (
        envelope("u", None, ROW, file="bin.000037", pos=pos, ts_ms=now_ms() + lead)
        for pos, lead in ((100, -60_000), (200, 60_000))
    )
    send(tenant, [lagging, fresh], key="id")
    in_doubt, newer = buffered_events(api)
    assert in_doubt.checks == Check.NOT_OVERRULED
    assert (newer.checks, newer.sequence > 412 << 40 | 900) == (0, True)


def test_a_stream_is_told_its_table_by_name_or_else_by_its_last_flush(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/catalog")
    with database.write() as connection:
        command.upgrade(alembic_config(connection), "0005")
        old = sa.MetaData()
        old.reflect(connection)

        def insert(table_name, **values):
            table = old.tables[table_name]
            blanks = {int: 0, bool: False, bytes: b"", str: ""}
            required = {c.name: blanks.get(c.type.python_type, {}) for c in table.c if not c.nullable}
            connection.execute(sa.insert(table), required | values)

        insert("tenants", id="t")
        for name in ("log", "renamed"):
            insert("entries", id=f"{name} table", tenant_id="t", name=name, state="live", kind="table")
        for name in ("log", "mirror", "new"):
            insert("capture_streams", id=name, tenant_id="t", name=name)
        insert("capture_memories", id=1, entry_id="renamed table", stream_id="mirror")
    upgrade(database)
    with database.read() as connection:
        followed = dict(connection.exec_driver_sql("SELECT id, entry_id FROM capture_streams").all())
    assert followed == {"log": "log table", "mirror": "renamed table", "new": None}
