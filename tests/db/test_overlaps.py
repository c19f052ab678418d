from dataclasses import replace

from catalog_store.access.store import tenants
from catalog_store.catalog.store import tabulars
from catalog_store.db.migrate import upgrade
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, Tabular, TabularState, Tenant, TenantState


def test_no_number_of_dropped_tables_hides_a_live_one_in_the_same_folder(connect, monkeypatch):
    monkeypatch.setattr(tabulars, "_MOST_OVERLAPS", 3)
    upgrade(database := connect())
    root, name = Location.parse("/lake"), TableName(("db",), "t")
    scope = Scope(SYSTEM, Tenant("acme", "acme", TenantState.ACTIVE, {}, root, (), None, None, 0))
    live = Tabular(
        "live", "acme", name, Kind.TABLE, "iceberg", TabularState.LIVE, (root / "t",), None, 0, 0, 0
    )
    with database.write() as connection:
        tenants.save(connection, scope.tenant)
        for number in range(5):
            tabulars.insert(connection, replace(live, id=str(number), state=TabularState.DROPPED), b"")
        tabulars.insert(connection, live, b"")
        found = tabulars.find_overlapping(connection, scope, [root / "t/inner"])
    assert (found[0], len(found)) == (live, 3)
