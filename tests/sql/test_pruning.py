"""Which files a query in SQL reads, and that leaving out the others changes no answer."""

import pytest

from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.sql.model.guard import parse_query
from catalog_store.sql.model.pruning import implied_filter
from catalog_store.sql.model.references import stored_tables
from tests.sql.helpers import ask, restricted

COLUMNS = [Column("id", types.INT32), Column("Name", types.STRING), Column("day", types.DATE)]


def implied(text):
    [table] = (one for one in stored_tables(parse_query(text)) if one.name == "t")
    return [part["$or"] for part in implied_filter(table, COLUMNS, {"n": 3, "yes": True}).get("$and", ())]


def test_plain_comparisons_become_a_filter():
    assert implied(
        "SELECT 1 FROM u LEFT JOIN t a ON TRUE WHERE (:n < a.ID AND u.id = 1) AND day IN ('2026-01-02')"
    ) == [
        [{"id": {"$gt": 3}}],
        [{"day": {"$eq": "2026-01-02"}}],
    ]


@pytest.mark.parametrize(
    "rest",
    [
        *(
            "t WHERE id = 1 OR name = 'a'",
            "t WHERE NOT id = 1",
            "t WHERE id NOT IN (1)",
            "t WHERE id NOT BETWEEN 1 AND 2",
        ),
        *(
            "t WHERE id IN (1, id)",
            "t WHERE id = 1.5",
            "t WHERE id = '1'",
            "t WHERE id = :yes",
            "t WHERE id <=> 1",
        ),
        *("t WHERE name = 1", "t WHERE name = DATE '2026-01-02'", "t WHERE day = '2026-01-02 03:04:05'"),
        *(
            "t WHERE day = '2026-02-31'",
            "t WHERE s.id = 1",
            "t a (x, id, y) WHERE id = 1",
            "t JOIN u ON t.id = 1",
        ),
        *("u LEFT ANTI JOIN t ON TRUE WHERE id = 1", "u SEMI JOIN t ON TRUE WHERE id = 1"),
        *("u FULL JOIN t USING (id) WHERE id = 1", "u NATURAL FULL JOIN t WHERE id = 1"),
        *("(SELECT id + 1 AS id FROM t) WHERE id = 1", "t PIVOT (sum(id) FOR name IN ('id')) WHERE id = 1"),
    ],
)
def test_nothing_else_does(rest):
    assert implied(f"SELECT 1 FROM {rest}") == []


@pytest.mark.parametrize(("table_format", "partition"), [("iceberg", "month(day)"), ("delta", "day")])
def test_files_are_pruned_by_partitions_and_bounds(local_server, table_format, partition):
    tenant = local_server.operator.new_tenant(table_format=table_format)
    table = tenant.new_table({"id": "int64", "name": "string", "day": "date"}, "t", partition_by=[partition])
    table.write([{"id": n, "name": f"n{n}", "day": f"2026-0{n}-15"} for n in (1, 2, 3, 4)])
    reader = restricted(table, filter={"id": {"$ne": 9}})
    for text, ids, scanned in (
        ("SELECT id FROM t WHERE day >= :since", [3, 4], 2),
        ("SELECT id FROM t WHERE name = 'n2' AND id BETWEEN 1 AND 3", [2], 1),
        ("SELECT id FROM t WHERE id = 1 UNION ALL SELECT id FROM t WHERE id + 0 = 4", [1, 4], None),
    ):
        whole, narrow = (
            ask(one, f"{text} ORDER BY id", parameters={"since": "2026-03-01"}) for one in (tenant, reader)
        )
        assert whole["rows"] == narrow["rows"] == [{"id": n} for n in ids]
        assert scanned is None or whole["stats"] == {"files_total": 4, "files_scanned": scanned}
