"""The signer's guards, and whether MinIO takes the signatures that pass them."""

import base64
import hashlib
import io
import tarfile

import pytest
import requests

from tests.conftest import REMOTE
from tests.storage.buckets import at, create_table, minio_storage, outcome, pass_for_a_store_without_sts
from tests.support.servers import InProcess


class Signer:
    """A table at `{root}/t`, beside another at `{root}/t2` that holds the file `secret`."""

    def __init__(self, api, minio, access):
        self.tenant = api.operator.new_tenant(storage=minio_storage(minio, access=access))
        self.table, self.root = self.tenant.table("t"), self.tenant.get()["location"]
        for name in ("t", "t2"):
            create_table(self.tenant, name, location=f"{self.root}/{name}")
        minio.s3.put_object(**at(self.root, "t2/secret"), Body=b"secret")
        self.bucket, self.prefix = at(self.root, "").values()
        self.names = {"bucket": f"{minio.endpoint}/{self.bucket}", "prefix": self.prefix}
        self.names |= {"root": "{bucket}/{prefix}".format(**self.names).rstrip("/"), "host": minio.endpoint}

    def ask(self, method, uri, headers=None, body=None, *, expect=200, table=None, **fields):
        request = {
            "method": method,
            "region": "us-east-1",
            "uri": uri.format(**self.names),
            "headers": {name: [value] for name, value in (headers or {}).items()},
            "body": body,
        }
        return (table or self.table).v1.post("sign", request | fields, expect=expect)

    def send(self, method, uri, data=None, *, added=None, **options):
        signature = self.ask(method, uri, **options)
        headers = {name: value for name, [value] in signature["headers"].items()}
        return requests.request(
            method, signature["uri"], data=data, headers=headers | (added or {}), timeout=30
        )

    def deletion(self, *names):
        keys = "".join(f"<Object><Key>{self.prefix}{name}</Key></Object>" for name in names)
        return f'<?xml version="1.0"?><Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{keys}</Delete>'


@pytest.fixture(scope="module")
def signer(shared, minio):
    return Signer(shared(InProcess, REMOTE), minio, "sign")


def test_storage_set_to_sign_sends_engines_to_the_signer(signer, minio):
    loaded = signer.table.v1.get()
    assert loaded["config"]["s3.remote-signing-enabled"] == "true"
    assert "s3.access-key-id" not in loaded["config"]
    assert "storage-credentials" not in loaded
    assert signer.table.get("credentials")["access"] == "sign"
    assert minio.secret_key not in str(loaded) + str(signer.ask("GET", "{root}/t/file"))


@pytest.mark.parametrize("name", ["file", "a%20b%2Bc/%D0%B4%252F~", "a+b=c&d"])
@pytest.mark.parametrize("has_sts", [True, False])
def test_signed_requests_write_read_list_and_delete(signer, minio, monkeypatch, name, has_sts):
    if not has_sts:
        pass_for_a_store_without_sts(monkeypatch)
    uri = f"{{root}}/t/data/{name}"
    [authorization] = signer.ask("GET", uri)["headers"]["Authorization"]
    assert (f"Credential={minio.access_key}/" in authorization) is not has_sts
    assert signer.send("PUT", uri, b"content").status_code == 200
    assert signer.send("GET", uri, added={"Range": "bytes=3-"}).content == b"tent"
    assert signer.send("HEAD", uri).headers["Content-Length"] == "7"
    assert signer.send("GET", "{bucket}?list-type=2&prefix={prefix}t/data/").text.count("<Key>") == 1
    assert signer.send("DELETE", uri).status_code == 204
    assert signer.send("GET", uri).status_code == 404


@pytest.mark.parametrize(
    ("method", "uri"),
    [
        ("GET", "{root}/t2/secret"),
        ("PUT", "{root}/t"),
        ("GET", "{root}/t/../t2/secret"),
        ("GET", "{root}/t/%2E%2E/t2/secret"),
        ("GET", "{root}/t%2F..%2Ft2/secret"),
        ("GET", "{root}/t//file"),
        ("GET", "{host}/another-bucket/{prefix}t/file"),
        ("GET", "{host}/"),
        ("GET", "{bucket}"),
        ("GET", "{bucket}?list-type=2&prefix={prefix}"),
        ("GET", "{bucket}?list-type=2&prefix={prefix}t"),
        ("GET", "{bucket}?list-type=2&prefix={prefix}t/&prefix={prefix}"),
        ("GET", "{bucket}?versions&prefix={prefix}t/"),
        ("GET", "{bucket}?policy"),
        ("DELETE", "{bucket}"),
        ("POST", "{host}/another-bucket?delete"),
        ("PUT", "{root}/t/file?acl"),
        ("PUT", "{root}/t/file?tagging"),
        ("PUT", "{root}/t/file?partNumber=x&uploadId=1"),
        ("PUT", "{root}/t/file?partNumber=1&uploadId="),
        ("DELETE", "{root}/t/file?versionId=1"),
        ("POST", "{root}/t/file?select&select-type=2"),
        ("PATCH", "{root}/t/file"),
    ],
)
def test_other_keys_and_operations_are_not_signed(signer, method, uri):
    signer.ask(method, uri, expect=403)


@pytest.mark.parametrize("host", ["http://127.0.0.1:1", "{host}0", "{host}:443", "{host}@127.0.0.1:1", ""])
def test_other_hosts_are_not_signed(signer, host):
    error = signer.ask("GET", f"{host}/{signer.bucket}/{{prefix}}t/file", expect=403)
    assert "not this table's storage" in error["message"]


@pytest.mark.parametrize("uri", ["http://[", "{root}/t/%FF"])
def test_an_unreadable_uri_is_bad_input(signer, uri):
    assert signer.ask("GET", uri, expect=400)["field"] == "uri"


@pytest.mark.parametrize(
    "header",
    [
        "X-Amz-Copy-Source",
        "x-amz-acl",
        "x-amz-grant-read",
        "x-amz-object-lock-mode",
        "x-amz-meta-a;x-amz-acl",
        "x-amz-meta-snowball-auto-extract",
    ],
)
def test_headers_that_do_more_than_write_the_file_are_not_signed(signer, header):
    assert header.lower() in signer.ask("PUT", "{root}/t/file", {header: "true"}, expect=403)["message"]


@pytest.mark.parametrize("access", ["sign", "vend"])
def test_a_header_added_after_signing_reaches_no_other_table(s3_api, minio, access):
    signer = Signer(s3_api, minio, access)
    source = {"x-amz-copy-source": f"/{signer.bucket}/{signer.prefix}t2/secret"}
    assert not signer.send("PUT", "{root}/t/copy", added=source).ok
    upload = minio.s3.create_multipart_upload(**at(signer.root, "t/copy"))["UploadId"]
    assert not signer.send("PUT", f"{{root}}/t/copy?partNumber=1&uploadId={upload}", added=source).ok

    # MinIO can unpack an archive, to the keys that the archive names.
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.addfile(tarfile.TarInfo(f"{signer.prefix}t2/planted"))
    for query in ("", f"?partNumber=1&uploadId={upload}"):
        unpack = {"x-amz-meta-snowball-auto-extract": "true"}
        signer.send("PUT", "{root}/t/copy" + query, archive.getvalue(), added=unpack)
    assert outcome(minio.s3.head_object, **at(signer.root, "t2/planted")) == "404"


def test_where_there_is_sts_signatures_have_only_the_tables_rights(s3_api, minio):
    signer = Signer(s3_api, minio, "vend")
    [authorization] = signer.ask("GET", "{root}/t/file")["headers"]["Authorization"]
    assert f"Credential={signer.table.get('credentials')['access_key_id']}/" in authorization
    assert signer.send("PUT", "{root}/t/file", b"x").status_code == 200


def test_a_bulk_delete_is_signed_for_its_own_body_only(signer, minio):
    minio.s3.put_object(**at(signer.root, "t/doomed"), Body=b"x")
    body = signer.deletion("t/doomed", "t/absent")
    headers = signer.ask("POST", "{bucket}?delete", body=body)["headers"]
    assert headers["X-Amz-Content-SHA256"] == [hashlib.sha256(body.encode()).hexdigest()]
    assert (
        "AccessDenied" in signer.send("POST", "{bucket}?delete", signer.deletion("t2/secret"), body=body).text
    )
    assert signer.send("POST", "{bucket}?delete", body, body=body).status_code == 200
    assert outcome(minio.s3.head_object, **at(signer.root, "t/doomed")) == "404"
    assert outcome(minio.s3.head_object, **at(signer.root, "t2/secret")) == "ok"


@pytest.mark.parametrize(
    "names",
    [
        (),
        ("t/mine", "t2/secret"),
        ("t/../t2/secret",),
        ("t<!-- -->/mine",),
        ("t/mine<Key/>",),
        ("t/mine</Key><VersionId>1</VersionId><Key>",),
        ("t/<",),
    ],
)
def test_every_key_of_a_bulk_delete_is_checked(signer, names):
    signer.ask("POST", "{bucket}?delete", body=signer.deletion(*names), expect=403)


def test_a_bulk_delete_without_its_body_is_signed_only_where_the_store_confines_it(
    signer, minio, monkeypatch
):
    body = signer.deletion("t2/secret")
    checksum = {"Content-MD5": base64.b64encode(hashlib.md5(body.encode()).digest()).decode()}
    assert (
        "AccessDenied" in signer.send("POST", "{bucket}?delete", body, headers=checksum, added=checksum).text
    )
    assert outcome(minio.s3.head_object, **at(signer.root, "t2/secret")) == "ok"
    pass_for_a_store_without_sts(monkeypatch)
    signer.ask("POST", "{bucket}?delete", expect=403)


def test_a_bulk_delete_cannot_carry_another_bodys_checksum(signer):
    signer.ask(
        "POST", "{bucket}?delete", {"Content-MD5": "A" * 22 + "=="}, signer.deletion("t/a"), expect=403
    )


def test_a_reader_gets_signatures_for_reading_only(signer):
    table = signer.tenant.new_principal("reader").table("t")
    assert signer.send("GET", "{bucket}?list-type=2&prefix={prefix}t/", table=table).status_code == 200
    for method, query in (("PUT", ""), ("DELETE", ""), ("POST", "?uploads")):
        signer.ask(method, "{root}/t/file" + query, table=table, expect=403)
    signer.ask("POST", "{bucket}?delete", body=signer.deletion("t/file"), table=table, expect=403)


def test_a_staged_table_is_signed_for_by_name_or_by_id(signer):
    location = f"{signer.root}/staged"
    loaded = create_table(signer.tenant, "staged", location=location, **{"stage-create": True})
    assert signer.send("PUT", "{root}/staged/a", table=signer.tenant.table("staged")).status_code == 200
    properties = loaded["remote-signing-config"]["properties"]
    assert signer.send("PUT", "{root}/staged/b", properties=properties).status_code == 200
    signer.ask("PUT", "{root}/t/file", properties=properties, expect=403)
    signer.ask(
        "GET", "{root}/staged/a", table=signer.tenant.new_principal("reader").table("staged"), expect=404
    )
