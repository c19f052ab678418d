"""The settings with which an Iceberg client reaches one table's files in a bucket."""

from urllib.parse import quote

from catalog_store.access.storage_access import Access
from catalog_store.model.access import Scope
from catalog_store.model.names import TableName, join_namespace


def client_config(scope: Scope, name: TableName, entry_id: str, access: Access) -> dict[str, str]:
    """Temporary keys and where to renew them, or where to have each request signed."""
    if access.profile is None:
        return {}
    config = access.profile.client_settings()
    namespace = quote(join_namespace(scope.shown(name.namespace)), safe="")
    path = f"v1/{scope.warehouse}/namespaces/{namespace}/tables/{quote(name.name, safe='')}"
    if scope.caller.lease:
        # Iceberg's default would follow a `file:` path out of a manifest.
        config["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
    if access.credentials is None:
        return config | {
            "s3.remote-signing-enabled": "true",
            "s3.signer": "S3V4RestSigner",
            "s3.signer.endpoint": f"{path}/sign?table-id={entry_id}",
            # Only this one of PyIceberg's readers can ask for signatures.
            "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO",
        }
    config["client.refresh-credentials-endpoint"] = f"{path}/credentials?table-id={entry_id}"
    return config | access.credentials.client_settings()
