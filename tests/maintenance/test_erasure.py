"""An erasure beside vacuums, and one that stops between any two of its steps."""

import pytest

from catalog_store.model.clock import DAY_MS, now_ms
from tests.capture.senders import Sender, insert, update
from tests.erasure.marker import Marker, erase
from tests.maintenance.rig import ERASURE_STEPS

COLUMNS = {"id": "int64!", "email": "string"}


def vacuum(rig, table):
    rig.set_vacuum_time(now_ms() + 30 * DAY_MS)
    assert table.post("vacuum", {})["errors"] == []


@pytest.mark.long
@pytest.mark.parametrize("table_format", ["iceberg", pytest.param("delta", marks=pytest.mark.exhaustive)])
def test_what_a_delete_a_compaction_and_a_vacuum_leave_goes_too(rig, table_format):
    found = Marker(rig)
    table = rig.operator.new_tenant(table_format=table_format).new_table(COLUMNS, "t")
    table.write([{"id": 1, "email": "a"}, {"id": 2, "email": found.text}])
    table.post("rows/delete", {"filter": {"email": found.text}})
    table.write([{"id": 3}])
    table.post("compact", {"min_files": 2})
    table.write([{"id": 4, "email": found.text}, {"id": 5}])
    table.post("rows/delete", {"filter": {"email": found.text}})
    vacuum(rig, table)
    assert any("/warehouse/" in place for place in found.places())
    [figures] = erase(table, {"email": found.text})["tables"]
    assert (figures["rows_erased"], figures["snapshots_expired"]) == (0, 0)
    assert found.places() == set()
    assert table.ids() == [1, 3, 5]


@pytest.mark.long
def test_an_erasure_goes_on_after_it_has_stopped_at_each_step(rig, table_format):
    found = Marker(rig)
    tenant = rig.operator.new_tenant(table_format=table_format)
    tenant.put("cdc/settings", {"flush_seconds": 3600})
    table = tenant.new_table(COLUMNS, "t", primary_key=["id"], partition_by=["email"])
    sender = Sender(tenant)
    sender.flush(insert(1, 1, email="a"))
    earlier = table.get()["snapshot_id"]
    sender.flush(insert(2, 2, email=found.text), insert(3, 3, email="a"))
    sender.send(update(4, 2, email=found.text))

    with rig.erasure_stopped_at_each_step() as stopped:
        receipt = erase(table, {"email": found.text})
    assert stopped == set(ERASURE_STEPS) - {"iceberg": {"log"}, "delta": set()}[table_format]
    [figures] = receipt["tables"]
    assert (receipt["state"], figures["rows_erased"], figures["events_erased"]) == ("complete", 1, 1)
    # A Delta log loses the version that made the table too.
    assert figures["snapshots_expired"] == (2 if table_format == "delta" else 1)
    assert found.places() == set()
    assert (table.ids(), table.ids(snapshot_id=earlier)) == ([1, 3], [1])
    table.write([{"id": 5, "email": "a"}])
    vacuum(rig, table)
    assert table.ids() == [1, 3, 5]
