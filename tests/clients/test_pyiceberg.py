import io

import pyarrow as pa
import pytest
from boto3.s3.transfer import TransferConfig
from pyiceberg.exceptions import ForbiddenError, SignError
from pyiceberg.io.fsspec import SIGNERS
from pyiceberg.types import LongType, StringType

from catalog_store.model.limits import MIB
from tests.clients.engines import attach_pyiceberg, tuples
from tests.storage.buckets import at, minio_storage, pass_for_a_store_without_sts, signing_client

SCHEMA = pa.schema([("id", pa.int32()), ("name", pa.string())])


def rows(*pairs):
    return pa.table(list(zip(*pairs, strict=True)), SCHEMA)


@pytest.fixture
def table(tenant):
    table = attach_pyiceberg(tenant).create_table("db.t", SCHEMA)
    table.append(rows((1, "ann"), (2, "bob")))
    return table


def test_a_staged_table_appears_with_its_rows(tenant):
    catalog = attach_pyiceberg(tenant)
    with catalog.create_table_transaction("db.t", SCHEMA) as transaction:
        transaction.append(rows((1, "ann")))
        assert catalog.list_tables("db") == []
    assert tuples(catalog.load_table("db.t").scan()) == [(1, "ann")]


def test_overwrite_upsert_and_time_travel(table):
    first = table.current_snapshot().snapshot_id
    table.overwrite(rows((3, "cy")), overwrite_filter="id = 1")
    result = table.upsert(rows((3, "cyd"), (4, "di")), join_cols=["id"])
    assert (result.rows_updated, result.rows_inserted) == (1, 1)
    assert tuples(table.scan()) == [(2, "bob"), (3, "cyd"), (4, "di")]
    assert tuples(table.scan(snapshot_id=first)) == [(1, "ann"), (2, "bob")]


def test_schema_and_partition_evolution(table):
    with table.update_schema() as update:
        update.update_column("id", LongType()).rename_column("name", "first").add_column("city", StringType())
    with table.update_spec() as update:
        update.add_identity("city")
    table.append(pa.table({"id": [2**40], "first": ["cy"], "city": ["São Paulo"]}))
    assert tuples(table.scan()) == [(1, "ann", None), (2, "bob", None), (2**40, "cy", "São Paulo")]


def test_a_reader_reads_and_cannot_write(tenant, table):
    seen = attach_pyiceberg(tenant.new_principal("reader")).load_table("db.t")
    assert tuples(seen.scan()) == [(1, "ann"), (2, "bob")]
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        seen.append(rows((3, "cy")))
    with pytest.raises(ForbiddenError):
        seen.transaction().set_properties(owner="me").commit_transaction()


@pytest.mark.parametrize("has_sts", [True, False])
def test_pyicebergs_own_signer_works_with_what_a_load_gives_it(s3_api, minio, monkeypatch, has_sts):
    """boto3 stands in for s3fs, which hands the signer the same requests but needs an older botocore."""
    if not has_sts:
        pass_for_a_store_without_sts(monkeypatch)
    tenant = s3_api.operator.new_tenant(storage=minio_storage(minio, access="sign"))
    table = attach_pyiceberg(tenant).create_table(("db", "a b/ü"), SCHEMA)
    assert type(table.io).__name__ == "FsspecFileIO"
    client = signing_client(minio, SIGNERS[table.io.properties["s3.signer"]](table.io.properties))
    small, large, folder = (
        at(table.location(), name) for name in ("data/k=a b+ü/small", "data/large", "data/")
    )

    def sizes():
        listing = client.list_objects_v2(Bucket=folder["Bucket"], Prefix=folder["Key"])
        return [item["Size"] for item in listing.get("Contents", ())]

    client.put_object(**small, Body=b"content")
    client.upload_fileobj(io.BytesIO(bytes(6 * MIB)), **large, Config=TransferConfig(5 * MIB, 1, 5 * MIB))
    assert client.get_object(**small, Range="bytes=3-")["Body"].read() == b"tent"
    assert sizes() == [7, 6 * MIB]
    client.delete_object(**small)
    # The signer leaves out a request's body, so only a store that confines the request gets a bulk delete.
    if has_sts:
        client.delete_objects(Bucket=large["Bucket"], Delete={"Objects": [{"Key": large["Key"]}]})
    else:
        client.delete_object(**large)
    assert sizes() == []
    with pytest.raises(SignError, match="403"):
        client.put_object(**at(tenant.get()["location"], "outside"))
