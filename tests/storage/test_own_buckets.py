"""Tenants that the operator has given storage of their own."""

import base64
import hashlib
import hmac
import json

import pytest
from sqlalchemy import select

from catalog_store.db import schema
from tests.storage.buckets import at, create_table, minio_storage, outcome, vended_client

ACCOUNT = "0123456789abcdef" * 2


def metadata_head(minio, loaded):
    return minio.s3.head_object(**at(*loaded["metadata-location"].rsplit("/", 1)))


def test_a_bucket_serves_its_tenant_on_a_server_with_no_keys_of_its_own(local_api, minio):
    storage = minio_storage(minio)
    tenant = local_api.operator.new_tenant(storage=storage)
    loaded = create_table(tenant, "t")
    location = loaded["metadata"]["location"]
    assert location == f"{storage['location']}/{tenant.get()['id']}/{tenant.table('t').get()['id']}"
    assert metadata_head(minio, loaded)["ContentLength"] > 0
    assert outcome(vended_client(minio, loaded["config"]).put_object, **at(location, "file")) == "ok"


def test_the_keys_are_encrypted_at_rest_and_never_returned(api, minio):
    storage = minio_storage(minio)
    tenant = api.operator.new_tenant(storage=storage)
    described = api.operator.get(tenant.base)
    assert described["storage"] == {name: storage[name] for name in ("location", "endpoint", "access")}
    with api.catalog.resources.database.read() as connection:
        at_rest = str([connection.execute(select(table)).all() for table in schema.metadata.sorted_tables])
    answers = [described, api.operator.get("/api/v1/tenants"), tenant.get("audit"), create_table(tenant, "t")]
    assert storage["location"] in at_rest
    assert minio.secret_key not in at_rest + str(answers)

    # A script that reads the tenant and puts it back sends no keys, and must not lose them.
    api.operator.put(tenant.base, {"storage": described["storage"]}, expect=200)
    create_table(tenant, "after")


def test_new_keys_take_effect_at_once(local_api, minio):
    storage = minio_storage(minio)
    tenant = local_api.operator.new_tenant(storage=storage)
    create_table(tenant, "t")
    local_api.operator.put(tenant.base, {"storage": storage | {"secret_access_key": "mistyped"}})
    assert "signature we calculated does not match" in tenant.table("t").v1.get(expect=503)["message"]
    local_api.operator.put(tenant.base, {"storage": storage})
    tenant.table("t").v1.get(expect=200)


def test_under_another_secret_key_the_error_says_so_and_new_keys_mend_it(new_api, minio, tmp_path):
    storage = minio_storage(minio)
    tenant = new_api({"LAKEWARD_SECRET_KEY": "the first secret key"}, tmp_path).operator.new_tenant(
        storage=storage
    )
    create_table(tenant, "t")
    operator = new_api({"LAKEWARD_SECRET_KEY": "the second secret key"}, tmp_path).operator
    path = tenant.table("t").v1.base
    assert operator.get(path, expect=503)["message"] == (
        f"The storage keys of {tenant.name} were encrypted under another LAKEWARD_SECRET_KEY."
    )
    operator.put(tenant.base, {"storage": storage})
    operator.get(path, expect=200)


def test_a_store_without_sts_is_told_how_to_go_on(local_api, minio):
    # Lakeward itself stands in for an endpoint that does not know STS.
    tenant = local_api.operator.new_tenant(storage=minio_storage(minio, sts_endpoint=local_api.url))
    tenant.new_table({"id": "int64"}, "t")
    assert "leave access, role_arn and sts_endpoint unset" in tenant.table("t").v1.get(expect=503)["message"]


def test_a_kms_key_encrypts_our_files_and_is_passed_to_engines(local_api, minio):
    tenant = local_api.operator.new_tenant(storage=minio_storage(minio, kms_key_id=minio.kms_key))
    loaded = create_table(tenant, "t")
    assert metadata_head(minio, loaded)["SSEKMSKeyId"] == f"arn:aws:kms:{minio.kms_key}"
    assert {
        key: value for key, value in loaded["config"].items() if "sse" in key[:6] or "encryption" in key
    } == {
        "s3.sse.type": "kms",
        "s3.sse.key": minio.kms_key,
        "s3.server-side-encryption": "aws:kms",
        "s3.sse-kms-key-id": minio.kms_key,
    }


@pytest.mark.parametrize(("role", "scope"), [("writer", "object-read-write"), ("reader", "object-read-only")])
def test_r2_credentials_are_derived_as_cloudflare_documents(local_api, minio, role, scope):
    # MinIO holds the files in R2's place. It cannot judge the credentials.
    storage = minio_storage(minio, account_id=ACCOUNT)
    storage["location"] = storage["location"].replace("s3://", "r2://")
    tenant = local_api.operator.new_tenant(storage=storage)
    folder = at(create_table(tenant, "t")["metadata"]["location"], "")
    config = tenant.new_principal(role).table("t").v1.get()["config"]

    kind, _, token = base64.b64decode(config["s3.session-token"]).partition(b"/")
    header, claims, signature = (base64.urlsafe_b64decode(part + b"==") for part in token.split(b"."))
    assert kind == b"jwt"
    assert json.loads(header) == {"alg": "HS256", "typ": "JWT"}
    assert signature == hmac.digest(minio.secret_key.encode(), token.rpartition(b".")[0], "sha256")
    expires = int(config["s3.session-token-expires-at-ms"]) // 1000
    assert json.loads(claims) == {
        "bucket": folder["Bucket"],
        "scope": scope,
        "paths": {"prefixPaths": [folder["Key"]], "objectPaths": []},
        "sub": ACCOUNT,
        "iss": minio.access_key,
        "aud": minio.endpoint.removeprefix("http://"),
        "iat": expires - 3600,
        "exp": expires,
    }
    assert config["s3.access-key-id"] == minio.access_key
    assert config["s3.secret-access-key"] == hashlib.sha256(token).hexdigest()
    assert (config["client.region"], config["s3.chunked-encoding-enabled"]) == ("auto", "false")


def test_storage_that_cannot_work_is_refused_and_makes_no_tenant(local_api, minio):
    storage = minio_storage(minio, region="-")
    error = local_api.operator.put("/api/v1/tenants/unusable", {"storage": storage}, expect=400)
    assert (error["field"], error["message"]) == ("storage", "The region is a name such as eu-west-1.")
    local_api.operator.get("/api/v1/tenants/unusable", expect=404)
