"""What access callers get by default, on the tests' MinIO and on stores that a proxy makes of it."""

import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import duckdb
import pyarrow as pa
import pytest
import requests
from pyiceberg.exceptions import ForbiddenError

from tests.clients.engines import attach_duckdb, attach_pyiceberg, tuples
from tests.storage import proxy
from tests.storage.buckets import at, create_table, minio_storage, outcome, vended_client

pytestmark = pytest.mark.long

KEYS = {"X-Iceberg-Access-Delegation": "vended-credentials"}
SIGNING = {"X-Iceberg-Access-Delegation": "remote-signing"}
STRICT = (proxy.refuses_unsigned_headers, proxy.checks_bodies)


@pytest.fixture
def new_store(minio):
    """Starts a proxy with the rules given."""
    with ExitStack() as stack:
        yield lambda *rules: stack.enter_context(proxy.StoreProxy(minio, rules))


@pytest.fixture
def table_on(local_api, minio):
    """Makes the table `t`, for a new tenant with a bucket of its own in a store."""

    def make(store, access=None):
        storage = minio_storage(minio, endpoint=store.endpoint, access=access)
        return local_api.operator.new_tenant(storage=storage).new_table({"id": "int64"}, "t")

    return make


def mode(table, headers=None):
    """`vend`, `sign`, or the status of a refusal."""
    response = table.v1.send("GET", headers=headers)
    if not response.ok:
        return response.status_code
    return "vend" if "s3.secret-access-key" in response.text else "sign"


def as_reader(table):
    return table.tenant.new_principal("reader").table(table.name)


def sign(table, store, method="PUT", expect=200):
    uri = f"{store.endpoint}/{table.get()['location'].removeprefix('s3://')}/file"
    return table.v1.post("sign", {"method": method, "uri": uri, "headers": {}}, expect=expect)


def signs_with_own_keys(table, store, minio):
    """Also checks that the store takes the signature."""
    signature = sign(table, store)
    headers = {name: value for name, [value] in signature["headers"].items()}
    assert requests.put(signature["uri"], b"x", headers=headers, timeout=60).status_code == 200
    return f"Credential={minio.access_key}/" in headers["Authorization"]


def stored_keys(minio, table):
    bucket = at(table.get()["location"], "")["Bucket"]
    return [item["Key"] for item in minio.s3.list_objects_v2(Bucket=bucket)["Contents"]]


def test_this_minio_does_not_confine_write_keys_and_only_an_explicit_vend_gives_them(table_on, minio):
    table = table_on(minio, "vend")
    location = table.get()["location"]
    beside = at(f"{location}-beside", "file")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.addfile(tarfile.TarInfo(beside["Key"]))
    vended_client(minio, table.v1.get()["config"]).put_object(
        **at(location, "archive"), Body=archive.getvalue(), Metadata={"snowball-auto-extract": "true"}
    )
    assert outcome(minio.s3.head_object, **beside) == "ok"

    table = table_on(minio)
    assert [mode(table, headers) for headers in (None, SIGNING, KEYS)] == ["sign", "sign", 403]
    assert not signs_with_own_keys(table, minio, minio)
    for client in (table, table.v1):
        assert "unpack an archive" in client.get("credentials", expect=403)["message"]
    assert "storage-credentials" not in table.v1.post("plan", {})
    assert mode(as_reader(table), KEYS) == "vend"


def test_a_refused_create_or_register_makes_no_table(table_on, minio):
    table = table_on(minio)
    tenant = table.tenant
    schema = table.v1.get()["metadata"]["schemas"][0]
    file = table.v1.post("unregister")["metadata-location"]
    tenant.v1.post("namespaces/db/tables", {"name": "a", "schema": schema}, headers=KEYS, expect=403)
    tenant.v1.post(
        "namespaces/db/register", {"name": "b", "metadata-location": file}, headers=KEYS, expect=403
    )
    assert tenant.get("namespaces/db/tables")["items"] == []
    assert create_table(tenant, "a")["config"]["s3.remote-signing-enabled"] == "true"


def test_engines_that_need_keys_are_told_what_to_do_and_can_read(table_on, minio, local_api):
    tenant = table_on(minio, "vend").tenant
    attach_pyiceberg(tenant).load_table("db.t").append(pa.table({"id": [1]}))
    storage = tenant.get()["storage"]
    del storage["access"]
    local_api.operator.put(tenant.base, {"storage": storage})

    advice = "use a reader's credential.*remote-signing.*access to 'vend'"
    with pytest.raises(ForbiddenError, match=advice):
        attach_pyiceberg(tenant).load_table("db.t")
    for statement in ("INSERT INTO t VALUES (2)", "CREATE TABLE u AS SELECT 1 AS id"):
        with pytest.raises(duckdb.Error, match=advice):
            attach_duckdb(tenant)(statement)
    signing = tenant.pyiceberg(**{"header.X-Iceberg-Access-Delegation": "remote-signing"})
    assert signing.load_table("db.t").io.properties["s3.signer"] == "S3V4RestSigner"
    reader = tenant.new_principal("reader")
    assert tuples(attach_pyiceberg(reader).load_table("db.t").scan()) == [(1,)]
    assert attach_duckdb(reader)("SELECT * FROM t") == [(1,)]


def test_on_a_store_that_confines_engines_write_with_vended_keys(table_on, new_store):
    table = table_on(new_store(proxy.refuses_archives))
    assert mode(table) == "vend"
    attach_pyiceberg(table.tenant).load_table("db.t").append(pa.table({"id": [1]}))
    duck = attach_duckdb(table.tenant)
    duck("INSERT INTO t VALUES (2)")
    assert duck("SELECT * FROM t ORDER BY id") == [(1,), (2,)]


def test_each_process_tests_a_bucket_once_in_a_scratch_folder(new_api, new_store, minio, tmp_path):
    store = new_store()
    environment = minio.new_warehouse() | {"LAKEWARD_S3_ENDPOINT": store.endpoint}
    del environment["LAKEWARD_S3_ACCESS"]
    servers = [new_api(environment, tmp_path) for _ in range(2)]
    tables = [servers[0].operator.new_tenant().new_table({"id": "int64"}) for _ in range(2)]
    before = stored_keys(minio, tables[0])
    store.seen.clear()

    def load(server, table):
        headers = {"Authorization": f"Bearer {table.token}"}
        return requests.get(server.url + table.v1.base, headers=headers, timeout=60).json()["config"]

    with ThreadPoolExecutor(4) as pool:
        configs = list(pool.map(load, sorted(servers * 2, key=id), tables * 2))
    assert [config["s3.remote-signing-enabled"] for config in configs] == ["true"] * 4
    files = [path.partition("?")[0] for _, path in store.seen if path.partition("?")[0].count("/") > 1]
    assert all("/_jobs/" in path for path in files)
    # Two tests in each process: of keys, and of signatures.
    assert len({path.partition("/_jobs/")[2].partition("/")[0] for path in files}) == 4
    assert stored_keys(minio, tables[0]) == before

    store.seen.clear()
    assert [mode(table) for table in tables] == ["sign", "sign"]
    assert store.seen == []


def test_a_bucket_beside_a_local_warehouse_is_tested_in_the_allowed_location(new_api, minio, monkeypatch):
    environment = minio.new_warehouse()
    allowed = environment.pop("LAKEWARD_WAREHOUSE")
    del environment["LAKEWARD_S3_ACCESS"]
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    tenant = new_api().operator.new_tenant(allowed_locations=[allowed])
    assert create_table(tenant, "t", location=f"{allowed}/t")["config"]["s3.remote-signing-enabled"] == "true"
    assert create_table(tenant, "local")["config"] == {}


def test_keys_that_the_store_does_not_hold_to_their_policy_go_to_nobody(table_on, new_store, minio):
    store = new_store(proxy.ignores_policies, *STRICT)
    table = table_on(store)
    assert [mode(table), mode(as_reader(table)), mode(as_reader(table), KEYS)] == ["sign", "sign", 403]
    assert signs_with_own_keys(table, store, minio)


def test_a_store_whose_write_keys_copy_from_anywhere_gets_no_writer(table_on, new_store):
    copies = proxy.acts_as_root(lambda request: "x-amz-copy-source" in request.headers)
    table = table_on(new_store(proxy.refuses_archives, copies))
    assert "a signed write can copy any file" in table.v1.get(expect=403)["message"]
    assert mode(as_reader(table)) == "vend"


def test_a_store_without_sts_that_refuses_what_was_not_signed_is_signed_for(table_on, new_store, minio):
    store = new_store(proxy.has_no_sts, *STRICT)
    table = table_on(store)
    assert mode(table) == "sign"
    assert signs_with_own_keys(table, store, minio)
    assert "it issues no temporary keys" in table.v1.get(headers=KEYS, expect=403)["message"]


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ((), "a signed write can copy any file"),
        ((proxy.refuses_unsigned_copies, proxy.acts_as_root(proxy.unpacks)), "can replace any file"),
        ((proxy.refuses_unsigned_headers,), "a signed delete can remove any file"),
        ((proxy.refuses_unsigned_copies, proxy.checks_bodies), "headers that were not signed."),
    ],
)
def test_the_servers_keys_sign_no_write_on_a_store_that_takes_what_was_not_signed(
    table_on, new_store, rules, reason
):
    store = new_store(proxy.has_no_sts, *rules)
    table = table_on(store)
    assert reason in table.v1.get(expect=403)["message"]
    assert reason in sign(table, store, expect=403)["message"]
    assert mode(as_reader(table)) == "sign"
    sign(as_reader(table), store, "GET")


def test_an_explicit_sign_stands_and_uses_temporary_keys_where_there_are_any(table_on, new_store, minio):
    with_sts = new_store()
    assert not signs_with_own_keys(table_on(with_sts, "sign"), with_sts, minio)
    without_sts = new_store(proxy.has_no_sts)
    table = table_on(without_sts, "sign")
    assert mode(table, KEYS) == "sign"
    assert signs_with_own_keys(table, without_sts, minio)


@pytest.mark.parametrize(
    ("rules", "fails", "status", "afterwards"),
    [
        ((proxy.refuses_archives,), proxy.unpacks, 409, "vend"),
        ((proxy.refuses_archives,), proxy.is_sts, 503, "vend"),
        ((proxy.refuses_archives,), lambda request: "x-amz-security-token" in request.headers, 403, "vend"),
        ((proxy.refuses_archives,), lambda request: "/_jobs/" in request.path, 403, "vend"),
        ((proxy.has_no_sts, *STRICT), lambda request: request.path.endswith("/inside/file"), 403, "sign"),
    ],
    ids=["no-verdict", "sts-down", "keys-never-work", "no-scratch-folder", "signatures-never-work"],
)
def test_a_test_that_does_not_finish_is_no_pass_and_runs_again(
    table_on, new_store, monkeypatch, rules, fails, status, afterwards
):
    store = new_store(lambda request: fails(request) and status, *rules)
    table = table_on(store)
    assert "did not finish" in table.v1.get(expect=503)["message"]
    store.seen.clear()
    assert (mode(table), store.seen) == (503, [])

    del store.rules[0]
    monkeypatch.setattr("catalog_store.storage.confinement.RETRY_SECONDS", 0)
    assert mode(table) == afterwards


@pytest.mark.parametrize("access", ["vend", "sign"])
def test_an_explicit_access_needs_no_finished_test(table_on, new_store, access):
    store = new_store(lambda request: "/_jobs/" in request.path and 403)
    table = table_on(store, access)
    assert mode(table) == access
    sign(table, store)
