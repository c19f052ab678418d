"""Vended credentials, judged by what MinIO lets them do."""

from datetime import datetime

import pytest

from tests.storage.buckets import at, create_table, outcome, vended_client

WRITER = {"get": "ok", "list": "ok", "put": "ok", "multipart": "ok", "delete": "ok"}
NOTHING = dict.fromkeys(WRITER, "AccessDenied")
READER = NOTHING | {"get": "ok", "list": "ok"}


@pytest.fixture
def tenant(s3_api):
    return s3_api.operator.new_tenant()


@pytest.fixture
def powers(minio):
    """What the credentials in a `config` can do in a folder."""

    def try_all(config, folder):
        client, file = vended_client(minio, config), at(folder, "data/file")
        minio.s3.put_object(**file, Body=b"x")
        return {
            "get": outcome(client.get_object, **file),
            "list": outcome(client.list_objects_v2, Bucket=file["Bucket"], Prefix=at(folder, "")["Key"]),
            "put": outcome(client.put_object, **file, Body=b"y"),
            "multipart": outcome(client.create_multipart_upload, **file),
            "delete": outcome(client.delete_object, **file),
        }

    return try_all


def test_credentials_reach_one_table_only(s3_api, minio, tenant, powers):
    root = tenant.get()["location"]
    config = create_table(tenant, "t", location=f"{root}/orders")["config"]
    others = [
        create_table(tenant, "alike", location=f"{root}/orders2"),
        create_table(tenant, "other"),
        create_table(s3_api.operator.new_tenant(), "t"),
    ]
    assert powers(config, f"{root}/orders") == WRITER
    for other in others:
        assert powers(config, other["metadata"]["location"]) == NOTHING

    client, mine = vended_client(minio, config), at(root, "orders")
    for prefix in (mine["Key"], at(root, "")["Key"], ""):
        assert outcome(client.list_objects_v2, Bucket=mine["Bucket"], Prefix=prefix) == "AccessDenied"
    source = at(root, "orders2/data/file")
    assert outcome(client.copy_object, **at(root, "orders/copy"), CopySource=source) == "AccessDenied"


def test_credentials_follow_the_role_and_the_tenants_state(s3_api, tenant, powers):
    location = create_table(tenant, "t")["metadata"]["location"]
    assert powers(tenant.new_principal("reader").table("t").v1.get()["config"], location) == READER
    assert powers(tenant.new_principal("writer").table("t").v1.get()["config"], location) == WRITER
    s3_api.operator.put(tenant.base, {"state": "read_only"})
    assert powers(tenant.table("t").v1.get()["config"], location) == READER


def test_a_grant_gives_credentials_for_its_table_alone(tenant, powers):
    granted, other = create_table(tenant, "granted"), create_table(tenant, "other")
    guest = tenant.new_principal("none", "guest")
    tenant.post("principals/guest/grants", {"role": "reader", "namespace": "db", "table": "granted"})
    assert powers(guest.table("granted").v1.get()["config"], granted["metadata"]["location"]) == READER
    other_id = other["config"]["client.refresh-credentials-endpoint"].partition("=")[2]
    guest.table("granted").v1.get("credentials", params={"table-id": other_id}, expect=404)


def test_the_refresh_endpoint_outlasts_a_rename_but_not_a_drop(tenant, powers):
    loaded = create_table(tenant, "t")
    location, endpoint = (
        loaded["metadata"]["location"],
        loaded["config"]["client.refresh-credentials-endpoint"],
    )
    assert loaded["storage-credentials"] == [{"prefix": location, "config": loaded["config"]}]
    tenant.table("t").patch("", {"name": "renamed"})
    create_table(tenant, "t")

    [fresh] = tenant.get(f"/{endpoint}")["storage-credentials"]
    assert fresh["prefix"] == location
    assert powers(fresh["config"], location) == WRITER
    tenant.table("renamed").delete()
    tenant.get(f"/{endpoint}", expect=404)


def test_another_tenants_table_id_finds_nothing(s3_api, tenant):
    create_table(tenant, "t")
    other_id = s3_api.operator.new_tenant().new_table({"id": "int64"}).get()["id"]
    tenant.table("t").v1.get("credentials", params={"table-id": other_id}, expect=404)


def test_a_staged_table_has_credentials_for_writers_only(tenant, powers):
    staged = create_table(tenant, "t", **{"stage-create": True})
    location, endpoint = (
        staged["metadata"]["location"],
        staged["config"]["client.refresh-credentials-endpoint"],
    )
    assert powers(staged["config"], location) == WRITER
    assert tenant.get(f"/{endpoint}")["storage-credentials"][0]["prefix"] == location
    assert tenant.table("t").v1.get("credentials")["storage-credentials"][0]["prefix"] == location
    tenant.new_principal("reader").get(f"/{endpoint}", expect=404)


def test_one_credential_covers_a_separate_data_folder(tenant, powers):
    root = tenant.get()["location"]
    loaded = create_table(
        tenant, "t", location=f"{root}/a/t", properties={"write.data.path": f"{root}/a/data"}
    )
    assert [one["prefix"] for one in loaded["storage-credentials"]] == [f"{root}/a"]
    assert [powers(loaded["config"], f"{root}/a/{name}") for name in ("t", "data", "else")] == [
        WRITER,
        WRITER,
        NOTHING,
    ]


def test_a_table_cannot_span_buckets(s3_api, minio):
    elsewhere = f"s3://{minio.new_bucket()}/more"
    tenant = s3_api.operator.new_tenant(allowed_locations=[elsewhere])
    create_table(tenant, "t", properties={"write.data.path": f"{elsewhere}/data"}, expect=400)


def test_scripts_get_the_same_credentials_under_api_v1(minio, tenant):
    location = create_table(tenant, "t")["metadata"]["location"]
    table = tenant.new_principal("reader").table("t")
    given, config = table.get("credentials"), table.v1.get()["config"]
    expires_at = datetime.fromisoformat(given.pop("expires_at"))
    assert expires_at.timestamp() * 1000 == int(config["s3.session-token-expires-at-ms"])
    assert given == {
        "locations": [location],
        "writable": False,
        "access": "vend",
        "endpoint": minio.endpoint,
        "region": "us-east-1",
        "access_key_id": config["s3.access-key-id"],
        "secret_access_key": config["s3.secret-access-key"],
        "session_token": config["s3.session-token"],
    }
    assert minio.secret_key not in table.v1.send("GET").text


def test_local_files_have_no_credentials_and_no_signer(local_api):
    table = local_api.operator.new_tenant().new_table({"id": "int64"})
    assert table.v1.get()["config"] == {}
    assert table.v1.get("credentials") == {"storage-credentials": []}
    assert table.get("credentials") == {
        "locations": [table.get()["location"]],
        "writable": True,
        "access": "local",
        "endpoint": None,
        "region": None,
    }
    error = table.v1.post("sign", {"method": "GET", "uri": table.url, "headers": {}}, expect=400)
    assert "local files" in error["message"]
