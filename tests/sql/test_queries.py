"""`POST T/sql`, on a real worker."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.catalog.lookup import further_table_name
from catalog_store.jobs.private_tables import job_table
from catalog_store.model.access import Permission
from catalog_store.model.errors import ForbiddenError, NoSuchTableError
from catalog_store.model.records import Lane
from tests.cli.commands import Commands
from tests.sql import tpc
from tests.sql.helpers import ask, rows


def make_shop(server):
    tenant = server.operator.new_tenant()
    items = tenant.new_table(
        {"product": "int64", "qty": "int32", "at": "date"}, "items", partition_by=["month(at)"]
    )
    items.write([{"product": n % 2, "qty": n, "at": f"2026-0{n}-15"} for n in (1, 2, 3)])
    products = tenant.new_table(
        {"id": "int64", "Name": "string", "price": "decimal(5,2)"}, "Products", format="delta"
    )
    products.write([{"id": 0, "Name": "it's", "price": "1.50"}, {"id": 1, "Name": "b", "price": "2.00"}])
    return tenant


@pytest.fixture(scope="module")
def shop(local_server):
    return make_shop(local_server)


def put_view(tenant, name, text, *columns):
    fields = [
        {"id": n, "name": column, "type": "long", "required": False} for n, column in enumerate(columns, 1)
    ]
    version = {"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}, "default-namespace": ["db"]}
    version["representations"] = [{"type": "sql", "sql": text, "dialect": "spark"}]
    view = {
        "name": name,
        "schema": {"type": "struct", "fields": fields},
        "view-version": version,
        "properties": {},
    }
    tenant.post(f"/v1/{tenant.name}/namespaces/db/views", view)


def test_a_join_of_both_formats_with_bound_parameters(server):
    tenant = make_shop(server)
    text = """SELECT p.name, sum(db.items.qty * p.price) AS revenue FROM DB.Items JOIN products p ON p.id = product
        WHERE at >= :since AND array_contains(:names, name) GROUP BY 1 HAVING count(*) >= :least ORDER BY 2 DESC"""
    result = ask(
        tenant, text, parameters={"since": "2026-02-01", "names": ["it's", "b", "') OR 1=1 --"], "least": 1}
    )
    assert result["rows"] == [{"name": "b", "revenue": "6.00"}, {"name": "it's", "revenue": "3.00"}]
    assert ask(tenant, "SELECT raise_error(:text)", 400, parameters={"text": "a\0b"})["message"] == "a\0b."
    assert result["snapshots"] == {
        f"db.{name}": tenant.table(name).get()["snapshot_id"] for name in ("items", "Products")
    }


def test_results_have_our_types_and_distinct_names(shop):
    text = """SELECT 1Y AS n, 2 AS n, NULL AS z, INTERVAL 2 DAYS AS i, array(named_struct('v', parse_json('[1]'))) AS l,
        TIMESTAMP_NTZ '2026-01-03 00:00:00' - INTERVAL 1 DAY 2 HOURS AS t, :d AS d,
        trim(LEADING 'x' FROM 'xax') || position('b' IN 'ab') || substring('abc' FROM 2) AS s"""
    result = ask(shop, text, parameters={"d": 1.25})
    assert result["rows"] == [
        {"n": 1, "n_2": 2, "z": None, "i": "INTERVAL '2' DAY", "l": [{"v": [1]}]}
        | {"t": "2026-01-01T22:00:00", "d": "1.25", "s": "ax2bc"}
    ]


def test_json_stops_at_the_default_and_other_formats_are_whole(shop):
    text = "SELECT explode(sequence(1, 12000)) AS n ORDER BY n DESC"
    result = ask(shop, text)
    assert (result["truncated"], len(result["rows"]), result["rows"][0]) == (True, 10_000, {"n": 12_000})
    assert len(rows(shop, f"{text} LIMIT 11000")) == 11_000
    lines = shop.finish(
        shop.send("POST", "sql", json={"sql": text}, headers={"Accept": "text/csv"})
    ).text.split()
    assert lines == ["n", *map(str, range(12_000, 0, -1))]


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_time_travel_and_floats_that_bounds_leave_out(shop, table_format):
    table = shop.new_table({"x": "float64"}, format=table_format)
    first = table.write([{"x": -0.0}])["snapshot_id"]
    between = datetime.now(UTC).isoformat()
    table.write([{"x": 1}, {"x": "NaN"}])
    counts = [f"{table.name}{point}" for point in (f" VERSION AS OF {first}", " TIMESTAMP AS OF :at", "")]
    counts += (f"{table.name} WHERE {test}" for test in ("x = 0", "x > 5", "x <> 1"))
    text = "SELECT " + ", ".join(f"(SELECT count(*) FROM {one})" for one in counts)
    assert rows(shop, text, parameters={"at": between}) == [(1, 1, 3, 1, 1, 2)]
    assert rows(shop, f"SELECT count(*) FROM {table.name}", as_of=between) == [(1,)]


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("SELECT product,\n  qyt FROM items", 400, ["Line 2, column 3", "`qty`"]),
        ("SELECT 1 FROM\n itms", 404, ["Line 2, column 2", "Did you mean db.items?"]),
        ("SELECT summ(qty) FROM items", 400, ["Line 1, column 8", "Did you mean sum?"]),
        ("SELECT qty FROM items WHERE", 400, ["Line 1"]),
        ("SELECT qty / 0 FROM items", 400, ["Division by zero"]),
        ("SELECT CAST(name AS INT) FROM products", 400, ["cannot be cast"]),
        ("SELECT format_string('%d', 'x')", 400, ["format does not fit"]),
        ("SELECT array(CAST(X'ff' AS STRING))", 400, ["not UTF-8"]),
        ("SELECT raise_error('java.lang.OutOfMemoryError')", 400, ["java.lang.OutOfMemoryError"]),
        ("SELECT split(name, 'java.lang.OutOfMemoryError(') FROM products", 400, ["Unclosed group"]),
        ("SELECT row_number() OVER () FROM items", 400, ["ordered"]),
        ("SELECT sequence(qty, 5, -1) FROM items", 400, ["Illegal sequence boundaries"]),
        ("SELECT timestamp_seconds(1767225600000000 * qty) FROM items", 400, ["overflow"]),
        ("SELECT format_number(qty, '#.#.#') FROM items", 400, ["decimal separators"]),
        ("SELECT approx_count_distinct(qty, 0.9) FROM items", 400, ["HLL"]),
        ("SELECT struct()", 400, ["needs a column"]),
        ("SELECT", 400, ["Syntax error"]),
        ("SELECT :missing", 400, [":missing has no value"]),
        ("SELECT _file FROM items", 400, ["cannot be resolved"]),
        ("SELECT _metadata FROM products", 400, ["cannot be resolved"]),
        ("SELECT * FROM db.items.snapshots", 404, ["does not exist"]),
        ("SELECT * FROM parquet.`/nowhere`", 404, ["does not exist"]),
        ("SELECT * FROM items, lakeward_table_0", 404, ["does not exist"]),
    ],
)
def test_an_error_says_what_and_where(shop, text, status, words):
    message = ask(shop, text, status)["message"]
    assert [word for word in words if word not in message] == [], message
    assert "spark.sql" not in message


def test_a_view_runs_with_its_readers_rights_and_a_cycle_is_refused(shop):
    put_view(shop, "totals", "SELECT product, sum(qty) FROM items GROUP BY 1", "product", "sold")
    # The query's own `items` is not the view's.
    text = "WITH items AS (SELECT 0 AS n) SELECT sold FROM totals JOIN items ON n = product"
    assert rows(shop, text) == [(2,)]
    put_view(shop, "hen", "SELECT * FROM egg", "n")
    put_view(shop, "egg", "SELECT * FROM hen", "n")
    assert "db.hen reads db.egg reads db.hen" in ask(shop, "SELECT * FROM hen", 409)["message"]
    put_view(shop, "sly", "SELECT reflect('java.lang.Math', 'abs', 1)", "n")
    assert "In the view db.sly" in ask(shop, "SELECT * FROM sly", 400)["message"]


def test_names_mean_what_they_did_before_tables_and_views_were_put_in_their_places(local_server):
    tenant = local_server.operator.new_tenant()
    tenant.post("namespaces", {"name": "other"})
    columns = {"id": "int64", "region": "string", "place": "struct<city:string>"}
    ours, theirs = (tenant.new_table(columns, "orders", namespace) for namespace in ("db", "other"))
    ours.write([{"id": n, "region": "eu", "place": {"city": "O'Fallon"}} for n in (1, 2)])
    theirs.write([{"id": 2, "region": "us"}])
    same = "other.orders.id = db.orders.id"
    for text in (
        f"SELECT id FROM orders WHERE EXISTS (SELECT 1 FROM other.orders WHERE {same})",
        f"SELECT db.orders.id FROM db.orders JOIN other.orders ON {same} WHERE db.orders.place.city = 'O''Fallon'",
        "SELECT orders.id FROM db.orders INTERSECT SELECT orders.id FROM other.orders",
    ):
        assert rows(tenant, text) == [(2,)], text
    assert rows(
        tenant, "SELECT id FROM orders WHERE array_contains(:p, id)", parameters={"p": [2, 2.5, None]}
    ) == [(2,)]
    assert "mixes" in ask(tenant, "SELECT :p", 400, parameters={"p": [1, "a"]})["message"]

    put_view(tenant, "v", "SELECT id FROM other.orders WHERE region = 'eu'", "id")
    theirs.patch("schema", {"rename": {"region": "zone"}})
    assert "`region`" in ask(tenant, "SELECT id FROM orders WHERE id IN (SELECT id FROM v)", 400)["message"]


def test_a_reader_gets_only_the_tables_that_it_is_granted(shop):
    put_view(shop, "prices", "SELECT id FROM Products", "id")
    reader = shop.new_principal("none", "narrow")
    granted = shop.post("principals/narrow/grants", {"role": "reader", "namespace": "db", "table": "items"})
    shop.post("principals/narrow/grants", {"role": "reader", "namespace": "db", "table": "prices"})
    assert rows(reader, "SELECT user") == [("narrow",)]
    job = reader.post("sql?wait=0", {"sql": "SELECT count(*) AS n FROM db.items"}, expect=202)["id"]
    assert reader.get(f"jobs/{job}/result")["rows"] == [{"n": 3}]
    for text in ("SELECT * FROM items, Products", "SELECT * FROM prices", "SELECT * FROM Product"):
        assert "Did you mean db.Products" not in ask(reader, text, 404)["message"]
    shop.delete(f"principals/narrow/grants/{granted['id']}")
    reader.get(f"jobs/{job}/result", expect=403)


def test_the_command_prints_rows(shop, local_server):
    lakeward = Commands(local_server.operator)
    text = "SELECT qty FROM items WHERE qty > :least ORDER BY 1"
    assert lakeward.lines("sql", shop.name, text, "--namespace", "db", "--parameter", "least=1") == [
        ["qty"],
        ["2"],
        ["3"],
    ]


@pytest.mark.long
def test_tpc_h_in_both_formats_gives_what_duckdb_does(local_server):
    duck = tpc.connect("tpch")
    duck.execute("CALL dbgen(sf = 0.01)")
    tenant = local_server.operator.new_tenant()
    for place, (name,) in enumerate(duck.execute("SHOW TABLES").fetchall()):
        pq.write_table(duck.table(name).to_arrow_table(), content := pa.BufferOutputStream())
        tenant.table(name).post(
            "rows",
            params={"create": "true", "format": ("iceberg", "delta")[place % 2]},
            data=content.getvalue().to_pybytes(),
            headers={"Content-Type": "application/vnd.apache.parquet"},
        )
    assert {tenant.table(name).get()["format"] for name in ("lineitem", "customer")} == {"iceberg", "delta"}
    queries = tpc.queries("tpch")
    assert len(queries) == 22
    for number, text in queries.items():
        accept = {"Accept": "application/vnd.apache.arrow.stream"}
        answer = tenant.finish(
            tenant.send("POST", "sql", json={"sql": text, "namespace": "db"}, headers=accept)
        )
        assert answer.status_code == 200, (number, answer.text)
        found = [tuple(row.values()) for row in pa.ipc.open_stream(answer.content).read_all().to_pylist()]
        wanted = duck.execute(text).fetchall()
        assert len(found) == len(wanted), number
        for ours, theirs in zip(found, wanted, strict=True):
            # DuckDB divides in floats, and Spark in decimals of six places.
            near = [
                pytest.approx(Decimal(one), abs=1e-6) if isinstance(one, float) else one for one in theirs
            ]
            assert list(ours) == near, number


def test_a_querys_token_reaches_only_its_tables_and_only_to_read(new_api):
    api = new_api()
    tenant = api.operator.new_tenant()
    named, other = (tenant.new_table({"id": "int64"}) for _ in range(2))
    tenant.post("sql?wait=0", {"sql": f"SELECT * FROM db.{named.name}"}, expect=202)
    claim = api.catalog.job_queue.claim(Lane.QUERY)
    load = partial(api.catalog.formats.open, claim.scope)
    reached = job_table(further_table_name(named.get()["id"]))
    assert load(reached, Permission.READ).tabular.name.name == named.name
    with pytest.raises(ForbiddenError):
        load(reached, Permission.WRITE)
    for name in (further_table_name(other.get()["id"]), other.name, "target"):
        with pytest.raises(NoSuchTableError):
            load(job_table(name), Permission.READ)
