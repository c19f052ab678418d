import duckdb
import pytest

from tests.clients.engines import attach_duckdb, attach_pyiceberg, tuples


def test_duckdb_creates_changes_and_drops_a_table(api):
    tenant = api.operator.new_tenant()
    duck = attach_duckdb(tenant)
    duck("CREATE TABLE t AS SELECT 1 AS id, 'ann' AS name")
    duck("INSERT INTO t VALUES (2, 'bob'), (3, 'cy')")
    duck("UPDATE t SET name = 'bo' WHERE id = 2")
    assert duck("SELECT * FROM t WHERE id > 1 ORDER BY id") == [(2, "bo"), (3, "cy")]
    assert tuples(attach_pyiceberg(tenant).load_table("db.t").scan()) == [(1, "ann"), (2, "bo"), (3, "cy")]
    assert duck("SHOW TABLES") == [("t",)]
    duck("DROP TABLE t")
    assert tenant.get("namespaces/db/tables")["items"] == []


def test_duckdb_joins_tables_that_each_have_their_own_credentials(tenant):
    for name in ("a", "b"):
        tenant.new_table({"id": "int64", name: "string"}, name, partition_by=["id"])
    duck = attach_duckdb(tenant)
    for statement in ("BEGIN", "INSERT INTO a VALUES (1, 'x')", "INSERT INTO b VALUES (1, 'y')", "COMMIT"):
        duck(statement)

    reader = attach_duckdb(tenant.new_principal("reader"))
    assert reader("SELECT * FROM a JOIN b USING (id)") == [(1, "x", "y")]
    with pytest.raises(duckdb.Error, match="403"):
        reader("INSERT INTO a VALUES (2, 'z')")
