import pyarrow as pa
import pytest
from flask import has_request_context, request

from catalog_store.model import types
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.types import Column
from catalog_store.sql.model.views import View, read_view, view_request
from catalog_store.storage.vending import TemporaryCredentials
from tests.clients.engines import attach_duckdb, attach_pyiceberg, tuples
from tests.storage.buckets import minio_storage, pass_for_a_store_without_sts

pytestmark = pytest.mark.long


SIGNING_HEADER = {"header.X-Iceberg-Access-Delegation": "remote-signing"}


def stored(minio, folder):
    location = Location.parse(folder)
    listing = minio.s3.list_objects_v2(Bucket=location.bucket, Prefix=f"{location.key}/")
    return sorted(item["Key"] for item in listing.get("Contents", ()))


@pytest.mark.parametrize("access", ["vended", "signed-by-default", "signed-on-request"])
def test_create_merge_travel_and_purge(s3_api, minio, attach_spark, calls, access):
    # This MinIO does not confine write keys, so with no `access` a writer's requests are signed.
    fields = {"storage": minio_storage(minio, access=None)} if access == "signed-by-default" else {}
    tenant = s3_api.operator.new_tenant(**fields)
    sql = attach_spark(tenant, **(SIGNING_HEADER if access == "signed-on-request" else {}))

    # The partitions put a space, a plus, a slash and another script into the files' keys.
    sql(
        "CREATE TABLE db.t PARTITIONED BY (name) AS SELECT * FROM VALUES (1, 'a b+c'), (2, 'д/%') t(id, name)"
    )
    sql(
        "MERGE INTO db.t USING (SELECT * FROM VALUES (2, 'bob'), (3, 'cy') s(id, name)) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    merged = [(1, "a b+c"), (2, "bob"), (3, "cy")]
    assert sql("SELECT * FROM db.t") == merged
    snapshots = dict(sql("SELECT operation, snapshot_id FROM db.t.snapshots"))
    assert list(snapshots) == ["append", "overwrite"]
    assert sql(f"SELECT * FROM db.t VERSION AS OF {snapshots['append']}") == [(1, "a b+c"), (2, "д/%")]

    location = tenant.table("t").get()["location"]
    files = stored(minio, location)
    sql("DROP TABLE db.t PURGE")
    assert sql("SHOW TABLES IN db") == []
    assert stored(minio, location) == files
    [dropped] = tenant.get("dropped")["items"]
    assert dropped["purge"] is True
    tenant.post(f"dropped/{dropped['id']}/restore", {})
    assert sql("SELECT * FROM db.t") == merged

    assert (calls["POST metrics 204"] > 0, calls["POST metrics 400"]) == (True, 0)
    assert (calls["POST sign 200"] > 0) == (access != "vended")
    assert calls["POST sign 403"] == 0


def test_a_signing_engine_deletes_in_bulk_and_outlasts_a_rename(
    s3_api, minio, attach_spark, calls, monkeypatch
):
    pass_for_a_store_without_sts(monkeypatch)
    tenant = s3_api.operator.new_tenant(storage=minio_storage(minio, access="sign"))
    sql = attach_spark(tenant, **{"cache-enabled": "true"})
    sql("CREATE TABLE db.t AS SELECT 1 AS id")
    sql("INSERT OVERWRITE db.t VALUES (2)")
    # Spark keeps the table that it has loaded, and so goes on signing under the old name.
    assert sql("SELECT * FROM db.t") == [(2,)]
    tenant.table("t").patch("", {"name": "renamed"})
    assert sql("SELECT * FROM db.t") == [(2,)]

    data = tenant.table("renamed").get()["location"] + "/data"
    assert len(stored(minio, data)) == 2
    sql(f"CALL {tenant.name}.system.expire_snapshots('db.renamed', TIMESTAMP '2999-01-01')")
    assert len(stored(minio, data)) == 1
    assert calls["POST sign 403"] == 0


def test_branches_and_views(tenant, attach_spark):
    sql = attach_spark(tenant)
    sql("CREATE TABLE db.t AS SELECT 1 AS id")
    sql("ALTER TABLE db.t CREATE BRANCH trial")
    sql("INSERT INTO db.t.branch_trial VALUES (2)")
    sql("CREATE VIEW db.v AS SELECT id * 10 AS tens FROM db.t")
    assert sql("SELECT * FROM db.t VERSION AS OF 'trial'") == [(1,), (2,)]
    assert sql("SELECT * FROM db.v") == [(10,)]

    sql(f"CALL {tenant.name}.system.fast_forward('db.t', 'main', 'trial')")
    sql("CREATE OR REPLACE VIEW db.v AS SELECT id * 100 AS hundreds FROM db.t")
    sql("ALTER VIEW db.v RENAME TO db.w")
    assert sql("SHOW VIEWS IN db") == [("db", "w", False)]
    assert sql("SELECT * FROM db.w") == [(100,), (200,)]
    sql("DROP VIEW db.w")
    assert sql("SHOW VIEWS IN db") == []


def test_spark_reads_a_view_in_the_form_that_the_api_stores(tenant, attach_spark):
    sql = attach_spark(tenant)
    sql("CREATE TABLE db.t AS SELECT 1 AS id, 'a' AS note")
    columns = [Column("id", types.INT32), Column("note", types.STRING)]
    view = View(
        TableName(("db",), "v"), "WITH c AS (SELECT * FROM t) SELECT * FROM c; -- all", ("db",), columns
    )
    tenant.v1.post("namespaces/db/views", {"name": "v", **view_request(view, now_ms=1)})
    sql("ALTER TABLE db.t ADD COLUMN more int FIRST")
    assert sql("SELECT * FROM db.v") == [(1, "a")]

    sql("CREATE VIEW db.w (n) AS SELECT id FROM db.t")
    stored = read_view(TableName(("db",), "w"), tenant.v1.get("namespaces/db/views/w")["metadata"])
    assert (stored.query_names, [column.name for column in stored.columns]) == (["id"], ["n"])


def test_a_variant_column(tenant, attach_spark):
    sql = attach_spark(tenant)
    sql("CREATE TABLE db.t (id int, data variant) TBLPROPERTIES ('format-version' = '3')")
    sql("""INSERT INTO db.t VALUES (1, parse_json('{"a":{"b":7}}')), (2, parse_json('[true,null]'))""")
    assert sql("SELECT id, to_json(data), try_variant_get(data, '$.a.b', 'int') FROM db.t") == [
        (1, '{"a":{"b":7}}', 7),
        (2, "[true,null]", None),
    ]
    assert [column["type"] for column in tenant.table("t").get()["columns"]] == ["int32", "variant"]


def test_names_with_spaces_and_other_scripts_are_the_same_in_every_engine(tenant, attach_spark):
    sql = attach_spark(tenant, **SIGNING_HEADER)
    sql("CREATE NAMESPACE `продажи 2025`")
    sql("CREATE NAMESPACE `продажи 2025`.`a+b`")
    sql("CREATE TABLE `продажи 2025`.`a+b`.`注文 50%/日` AS SELECT 1 AS `größe in m`")
    sql("CREATE TABLE `продажи 2025`.`注文 表` AS SELECT 2 AS id")
    assert sql("SHOW NAMESPACES IN `продажи 2025`") == [("`продажи 2025`.`a+b`",)]

    catalog = attach_pyiceberg(tenant)
    assert catalog.list_tables(("продажи 2025", "a+b")) == [("продажи 2025", "a+b", "注文 50%/日")]
    table = catalog.load_table(("продажи 2025", "a+b", "注文 50%/日"))
    assert table.scan().to_arrow().to_pylist() == [{"größe in m": 1}]
    assert attach_duckdb(tenant)(f'SELECT * FROM {tenant.name}."продажи 2025"."注文 表"') == [(2,)]


def test_three_engines_read_each_others_writes(tenant, attach_spark):
    sql = attach_spark(tenant)
    duck = attach_duckdb(tenant)
    sql("CREATE TABLE db.t AS SELECT 1L AS id, 'spark' AS writer")
    assert sql("SELECT * FROM db.t") == [(1, "spark")]
    table = attach_pyiceberg(tenant).load_table("db.t")
    table.append(pa.Table.from_pylist([{"id": 2, "writer": "pyiceberg"}]))
    duck("INSERT INTO t VALUES (3, 'duckdb'), (4, 'deleted')")
    duck("DELETE FROM t WHERE id = 4")

    expected = [(1, "spark"), (2, "pyiceberg"), (3, "duckdb")]
    assert sql("SELECT * FROM db.t") == expected
    assert tuples(table.refresh().scan()) == expected
    assert duck("SELECT * FROM t ORDER BY id") == expected


def test_spark_renews_credentials_that_are_about_to_expire(tenant, attach_spark, calls, monkeypatch):
    tenant.new_table({"id": "int32"}, "t")
    settings = TemporaryCredentials.client_settings

    def expired_unless_renewed(credentials):
        stale = {"s3.session-token-expires-at-ms": "1", "s3.secret-access-key": "no longer valid"}
        is_renewal = has_request_context() and request.path.endswith("/credentials")
        return settings(credentials) | ({} if is_renewal else stale)

    monkeypatch.setattr(TemporaryCredentials, "client_settings", expired_unless_renewed)
    sql = attach_spark(tenant)
    sql("INSERT INTO db.t VALUES (1)")
    assert sql("SELECT * FROM db.t") == [(1,)]
    assert calls["GET credentials 200"] > 0


@pytest.mark.parametrize("access", ["vend", "sign"])
def test_spark_encrypts_with_the_tenants_kms_key(s3_api, minio, attach_spark, access):
    storage = minio_storage(minio, access=access, kms_key_id=minio.kms_key)
    tenant = s3_api.operator.new_tenant(storage=storage)
    attach_spark(tenant)("CREATE TABLE db.t AS SELECT 1 AS id")
    location = tenant.table("t").get()["location"]
    bucket = Location.parse(location).bucket
    heads = [minio.s3.head_object(Bucket=bucket, Key=key) for key in stored(minio, location)]
    assert [head.get("SSEKMSKeyId") for head in heads] == [f"arn:aws:kms:{minio.kms_key}"] * 4
