"""What a restricted reader's queries give, on a real worker."""

import hmac
from pathlib import Path
from random import Random

import pytest
import sqlalchemy as sa

from catalog_store.db.schema import installation
from tests.sql.helpers import ask, browser_of, grant, listed, new_reader, restricted, rows
from tests.support import generated
from tests.support.filter_oracle import matches
from tests.support.tables import spanning, with_token

FORMATS = ["iceberg", "delta"]
PEOPLE = {"id": "int64", "region": "string", "email": "string", "pin": "string"}


def people(tenant, table_format="iceberg"):
    table = tenant.new_table(PEOPLE, format=table_format)
    table.first = table.write(
        [
            {"id": 1, "region": "eu", "email": "ann@example.com", "pin": "1234"},
            {"id": 2, "region": "eu", "email": None, "pin": "987654"},
            {"id": 3, "region": "us", "email": "hidden@example.com", "pin": "top secret"},
        ]
    )["snapshot_id"]
    return table


@pytest.fixture(scope="module")
def tenant(local_server):
    return local_server.operator.new_tenant()


def last4(text):
    return None if text is None else "****" + (text[-4:] if len(text) > 4 else "")


@pytest.mark.long
@pytest.mark.parametrize(
    ("table_format", "seed"),
    [
        ("iceberg", 1),
        ("delta", 2),
        *(pytest.param(f, s, marks=pytest.mark.exhaustive) for f in FORMATS for s in (3, 4, 5)),
    ],
)
def test_a_restricted_answer_is_that_of_a_copy_which_holds_only_what_may_be_seen(
    local_server, table_format, seed
):
    rng = Random(seed)
    kinds = {name: kind for name, kind in generated.COLUMN_TYPES.items() if kind != "uuid"}
    whole, copy = (local_server.operator.new_tenant(table_format=table_format) for _ in range(2))
    table = whole.new_table(kinds, "t", partition_by=["flag"])
    stored = [row for first in (0, 40, 80) for row in generated.random_rows(rng, 40, first)]

    def filter_on(some_rows, hidden):
        while True:
            drawn = generated.random_filter(rng, some_rows, favoured=("small", "born", "label"))
            if not any(f"'{name}'" in str(drawn) for name in hidden):
                return drawn

    for first in (0, 40, 80):
        table.write([generated.to_json_row({n: row[n] for n in kinds}) for row in stored[first : first + 40]])
    seen = []
    while not 30 < len(seen) < 90:
        row_filter = filter_on(stored, ["token"])
        seen = [row for row in stored if matches(row_filter, row, generated.COLUMN_TYPES)]
    hidden = ["token", *rng.sample(["big", "wide", "blob", "wall", "ratio"], 2)]
    shown = [name for name in kinds if name not in hidden]
    masks = {"label": "last4", "price": "null", "place.city": "null"}
    reader = restricted(table, filter=row_filter, columns=shown, masks=masks)
    seen = [
        row
        | {
            "label": last4(row["label"]),
            "price": None,
            "place": row["place"] and row["place"] | {"city": None},
        }
        for row in seen
    ]
    same = copy.new_table({name: kinds[name] for name in shown}, "t")
    same.write([generated.to_json_row({name: row[name] for name in shown}) for row in seen])

    requests = [
        {"sort": ["label", "-id"]},
        {"group_by": ["label", "place.city"], "aggregate": {"n": {"$count": "price"}}, "sort": ["label"]},
        {"aggregate": {"n": {"$count": "*"}}},
        *({"filter": filter_on(rng.choice([stored, seen]), hidden), "sort": ["id"]} for _ in range(5)),
    ]
    for request in requests:
        found, wanted = reader.table("t").query(**request), same.query(**request)
        assert (found["columns"], found["rows"]) == (wanted["columns"], wanted["rows"]), request
    texts = [
        "SELECT * FROM t WHERE small >= 3 AND born < '2024-03-01' ORDER BY label, id",
        "SELECT a.id, count(b.id) FROM t a LEFT JOIN t b ON a.label = b.label GROUP BY 1 ORDER BY 1",
        "SELECT id, rank() OVER (ORDER BY price, place.city, label) FROM t WHERE label <> 'abc' ORDER BY 1",
        "SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.id = a.id + 1) AND flag ORDER BY 1",
        "SELECT * FROM v ORDER BY id",
    ]
    for owner in (whole, copy):
        owner.put("namespaces/db/views/v", {"sql": "SELECT * FROM t WHERE id % 2 = 0"})
    grant(reader, whole.table("v"))
    for text in texts:
        assert ask(reader, text)["rows"] == ask(copy, text)["rows"], text


@pytest.mark.parametrize("table_format", FORMATS)
def test_no_error_and_no_figure_tells_of_a_hidden_row_or_column(server, table_format):
    table = people(server.operator.new_tenant(), table_format)
    # A pattern, which no reader of files applies, so that only Spark keeps the row out.
    reader = restricted(table, filter={"region": {"$regex": "e.*"}}, columns=["id", "pin"])
    t = table.name
    for text in (
        f"SELECT id FROM {t} WHERE CAST(pin AS INT) > 0 OR CAST(pin AS INT) < 0 ORDER BY 1",
        f"SELECT a.id FROM {t} a JOIN {t} b ON CAST(a.pin AS INT) = CAST(b.pin AS INT) "
        "WHERE 1 / (a.id - 3) < 0 ORDER BY 1",
        f"SELECT id FROM {t} WHERE IF(id = 3, raise_error(pin), 1) = 1 ORDER BY 1",
    ):
        result = ask(reader, text)
        assert result["rows"] == [{"id": 1}, {"id": 2}]
        assert result["stats"] == {"files_total": None}
    assert "email" not in ask(reader, f"SELECT emial FROM {t}", 400)["message"]
    assert "email" not in reader.table(t).query(400, select=["emial"])["message"]
    for request in ({"filter": {"email": "x"}}, {"sort": ["email"]}, {"group_by": ["region"]}):
        assert "has no column" in reader.table(t).query(400, **request)["message"]
    # Spark puts its plan into this one.
    text = f"SELECT id FROM {t} a ORDER BY (SELECT max(id) FROM {t} b WHERE b.id = a.id)"
    message = ask(reader, text, 400)["message"]
    assert "Correlated scalar subqueries" in message
    assert [word for word in ("region", "email", "#") if word in message] == [], message


def test_a_missing_files_path_is_not_shown(tenant):
    table = tenant.new_table(PEOPLE, format="delta", partition_by=["email"])
    table.write([{"id": 1, "email": "hidden"}])
    [file] = table.files()
    Path(file["path"].removeprefix("file://")).unlink()
    assert Path(file["path"]).name in table.query(409)["message"]
    reader = restricted(table, columns=["id"])
    for refusal in (reader.table(table.name).query(409), ask(reader, f"SELECT * FROM {table.name}", 409)):
        assert refusal["message"].startswith("A table's files could not be read.")


def test_hashes_are_keyed_for_each_tenant_and_join(local_server):
    found = []
    for tenant in (local_server.operator.new_tenant() for _ in range(2)):
        table, other = (people(tenant, one) for one in FORMATS)
        reader = restricted(table, masks={"email": "hash", "id": "hash", "pin": "last4"})
        grant(reader, other, masks={"email": "hash"})
        text = (
            f"SELECT b.id, email, a.pin FROM {table.name} a JOIN {other.name} b USING (email) WHERE b.id = 1"
        )
        [(_, digest, pin)] = rows(reader, text)
        found.append((tenant.get()["id"], digest))
        assert pin == "****"
    assert reader.table(table.name).count({"email": "ann@example.com"}) == 0
    assert reader.table(table.name).rows(filter={"email": None}, select=["pin"]) == [{"pin": "****7654"}]
    engine = sa.create_engine(f"sqlite:///{next((local_server.folder / 'data').glob('*.db'))}")
    with engine.connect() as connection:
        root = connection.scalar(sa.select(installation.c.value).where(installation.c.name == "mask_key"))
    engine.dispose()
    for tenant_id, digest in found:
        key = hmac.digest(root.encode(), tenant_id.encode(), "sha256")
        assert digest == hmac.digest(key, b"ann@example.com", "sha256").hex()


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_restriction_follows_a_rename_and_refuses_once_its_column_is_gone(tenant, table_format):
    table = people(tenant, table_format)
    table.patch("schema", {"drop": ["pin"], "migrate": True})
    reader = restricted(table, filter={"region": "eu"}, masks={"email": "null"})
    theirs = reader.table(table.name)
    table.patch("schema", {"rename": {"email": "mail", "region": "zone"}})
    table.patch("schema", {"add": [{"name": "region", "type": "string"}]})
    assert theirs.rows() == [{"id": n, "zone": "eu", "mail": None, "region": None} for n in (1, 2)]
    # Nobody could have masked `pin`, which was gone by the time of the grant.
    old = [{"id": n, "region": "eu", "email": None} for n in (1, 2)]
    assert theirs.rows(snapshot_id=table.first) == old
    assert ask(reader, f"SELECT * FROM {table.name} VERSION AS OF {table.first} ORDER BY id")["rows"] == old
    [shown] = tenant.get(f"principals/{reader.principal}/grants")["items"]
    assert (shown["filter"], shown["masks"], shown["applies"]) == ({"zone": "eu"}, {"mail": "null"}, True)

    later = restricted(table, filter={"region": None})
    assert "cannot be applied" in later.table(table.name).query(403, snapshot_id=table.first)["message"]
    table.patch("schema", {"drop": ["mail"], "migrate": True})
    table.patch("schema", {"add": [{"name": "mail", "type": "string"}]})
    for refusal in (theirs.query(403), theirs.query(403, snapshot_id=table.first), theirs.get(expect=403)):
        assert "cannot be applied" in refusal["message"]
    assert tenant.get(f"principals/{reader.principal}/grants")["items"][0]["applies"] is False


def test_a_token_narrows_what_its_maker_sees_and_cannot_probe_under_a_mask(tenant):
    table = people(tenant)
    maker = restricted(table, filter={"region": "eu"}, masks={"pin": "last4"})
    browser = browser_of(maker, listed(table, filter={"id": {"$gt": 1}}, columns=["id", "pin"]))
    assert browser.table(table.name).rows() == [{"id": 2, "pin": "****7654"}]
    assert rows(browser, f"SELECT * FROM {table.name}") == [(2, "****7654")]
    assert browser_of(maker, listed(table, filter={"pin": "987654"})).table(table.name).count() == 0
    grant(maker, table, filter={"region": "us"})
    assert rows(browser, f"SELECT * FROM {table.name}") == [(3, "top secret")]


def test_a_result_is_given_only_under_the_restriction_that_it_ran_with(tenant):
    table = people(tenant)
    reader = new_reader(tenant)
    grant(reader, table)
    calls = [(f"{table.base}/query", {}), ("sql", {"sql": f"SELECT * FROM db.{table.name}"})]
    own = [reader.post(f"{path}?wait=0", body, expect=202)["id"] for path, body in calls]
    assert [len(reader.get(f"jobs/{job}/result")["rows"]) for job in own] == [3, 3]
    grant(reader, table, filter={"id": 1})
    for job in own:
        assert "has changed" in reader.get(f"jobs/{job}/result", expect=403)["message"]
    reader.get(f"jobs/{table.post('query?wait=0', {}, expect=202)['id']}/result", expect=404)


def test_a_provisioner_is_not_shown_the_row_in_a_querys_error(tenant, local_server):
    table = people(tenant)
    error = ask(tenant, f"SELECT raise_error(pin) FROM {table.name} WHERE id = 3", 400)
    assert "top secret" in error["message"]
    provisioner = with_token(tenant, spanning(local_server, "provisioner").token)
    for path in ("jobs", f"jobs/{error['job_id']}", f"jobs/{error['job_id']}/result"):
        text = provisioner.send("GET", path).text
        assert "Only a reader is told why." in text
        assert "top secret" not in text


def test_a_restricted_table_cannot_be_moved_under_its_readers_wider_grant(api):
    tenant = api.operator.new_tenant()
    for name in (["open"], ["open", "inner"], ["closed"]):
        tenant.post("namespaces", {"name": name})
    table = tenant.new_table({"id": "int64"}, "orders")
    reader = restricted(table, filter={"id": 7})
    tenant.post(f"principals/{reader.principal}/grants", {"role": "reader", "namespace": "open"})
    assert (
        "a grant on all of open" in table.patch("", {"namespace": ["open", "inner"]}, expect=409)["message"]
    )
    names = {
        "source": {"namespace": ["db"], "name": "orders"},
        "destination": {"namespace": ["open"], "name": "t"},
    }
    tenant.v1.post("tables/rename", names, expect=409)
    assert table.patch("", {"namespace": "closed"})["namespace"] == "closed"
