import pytest

from tests.storage.buckets import minio_storage
from tests.storage.proxy import StoreProxy, has_no_sts
from tests.support.client import SPARK_ONLY


@pytest.mark.parametrize("options", [{"access": "sign"}, {"kms_key_id": "test-key"}])
def test_the_worker_of_a_local_warehouse_serves_a_tenant_with_its_own_bucket(
    local_server, minio, table_format, options
):
    bucket = minio.new_bucket()
    keys = {"access_key_id": minio.access_key, "secret_access_key": minio.secret_key}
    storage = {"location": f"s3://{bucket}/lake", "endpoint": minio.endpoint, **keys, **options}
    table = local_server.operator.new_tenant(table_format=table_format, storage=storage).new_table(
        {"id": "int64"}, properties=SPARK_ONLY
    )
    table.write([{"id": 1}, {"id": 2}])
    table.post("rows/delete", {"filter": {"id": 1}})
    assert table.ids() == [2]
    (file,) = table.files()
    stored = minio.s3.head_object(Bucket=bucket, Key=file["path"].removeprefix(f"s3://{bucket}/"))
    assert stored.get("ServerSideEncryption") == ("aws:kms" if "kms_key_id" in options else None)


@pytest.mark.parametrize("rules", [(), (has_no_sts,)], ids=["write-keys-leak", "signatures-leak"])
def test_jobs_run_on_a_store_that_cannot_confine_an_engine(local_server, minio, table_format, rules):
    with StoreProxy(minio, rules) as store:
        storage = minio_storage(minio, endpoint=store.endpoint, access=None)
        tenant = local_server.operator.new_tenant(table_format=table_format, storage=storage)
        table = tenant.new_table({"id": "int64"})
        table.get("credentials", expect=403)
        table.write([{"id": 1}, {"id": 2}])
        assert table.ids({"id": {"$gt": 1}}) == [2]
