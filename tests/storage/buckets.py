"""A tenant's own bucket, and S3 as an engine reaches it."""

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError

from catalog_store.model.location import Location
from catalog_store.storage.confinement import Confinement


def minio_storage(minio, **options):
    """A tenant's `storage`, in a new bucket. It vends, as the shared warehouses do. None leaves an option out."""
    storage = {
        "location": f"s3://{minio.new_bucket()}/own",
        "endpoint": minio.endpoint,
        "access_key_id": minio.access_key,
        "secret_access_key": minio.secret_key,
        "access": "vend",
        **options,
    }
    return {name: value for name, value in storage.items() if value is not None}


def pass_for_a_store_without_sts(monkeypatch):
    """MinIO is then sent signatures that were made with the storage's own keys."""
    monkeypatch.setattr(Confinement, "signs_with_temporary_keys", lambda *_: False)


def at(folder, name):
    """boto3's arguments for a file in a folder."""
    location = Location.parse(folder)
    return {"Bucket": location.bucket, "Key": f"{location.key}/{name}"}


def vended_client(minio, config):
    assert config["s3.endpoint"] == minio.endpoint
    return boto3.client(
        "s3",
        config["s3.region"],
        endpoint_url=minio.endpoint,
        aws_access_key_id=config["s3.access-key-id"],
        aws_secret_access_key=config["s3.secret-access-key"],
        aws_session_token=config["s3.session-token"],
    )


def signing_client(minio, signer):
    """It has no keys, and passes each request to `signer` before sending it."""
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=minio.endpoint, config=Config(signature_version=UNSIGNED)
    )
    client.meta.events.register_last("before-sign.s3", signer)
    return client


def outcome(operation, **arguments):
    """`ok`, or S3's error code."""
    try:
        operation(**arguments)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return "ok"


def create_table(tenant, name, expect=200, **fields):
    """Under /v1, which answers with the table's storage access."""
    schema = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}
    return tenant.v1.post("namespaces/db/tables", {"name": name, "schema": schema, **fields}, expect=expect)
