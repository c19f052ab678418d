"""Signs a client's S3 request with the server's keys, once it is known to stay inside a table's folders."""

import base64
import hashlib
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit
from xml.etree import ElementTree

from botocore.auth import UNSIGNED_PAYLOAD, S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from catalog_store.model.errors import ForbiddenError, InvalidInputError
from catalog_store.model.location import Location
from catalog_store.storage.profile import BucketProfile
from catalog_store.storage.s3 import S3Store

_LIST_PARAMETERS = {"list-type", "prefix", "delimiter", "max-keys", "continuation-token", "start-after"}
_LIST_PARAMETERS |= {"encoding-type", "fetch-owner"}
# Any other parameter selects another operation, such as `?acl` or `?tagging`.
_OBJECT_PARAMETERS = {
    "GET": [set(), {"partNumber"}],
    "HEAD": [set(), {"partNumber"}],
    "PUT": [set(), {"partNumber", "uploadId"}],
    "POST": [{"uploads"}, {"uploadId"}],
    "DELETE": [set(), {"uploadId"}],
}
# S3 refuses `x-amz-*` headers that are not signed, so this list also shuts out copies and ACLs.
_AMZ_HEADERS = re.compile(
    r"x-amz-(content-sha256|checksum-.*|sdk-checksum-algorithm|te|trailer|decoded-content-length|user-agent"
    r"|server-side-encryption(-aws-kms-key-id)?|storage-class|meta-.*|mp-object-size|date)"
)


@dataclass(frozen=True, slots=True)
class SignRequest:
    method: str
    uri: str
    headers: Mapping[str, Sequence[str]]
    body: str | None = None


@dataclass(frozen=True, slots=True)
class Signature:
    uri: str
    # Only what signing added: PyIceberg appends these to the headers that it has.
    headers: Mapping[str, str]


def sign(
    store: S3Store, request: SignRequest, readable: Sequence[Location], writable: Sequence[Location]
) -> Signature:
    try:
        url = urlsplit(request.uri)
        pairs = parse_qsl(url.query, keep_blank_values=True, errors="strict")
        path = unquote(url.path, errors="strict")
    except ValueError:
        raise InvalidInputError("The URI cannot be read.", field="uri") from None
    headers = {name.lower(): ",".join(values) for name, values in request.headers.items()}
    if len(headers) < len(request.headers) or len(dict(pairs)) < len(pairs):
        raise ForbiddenError("Requests that repeat a header or parameter are not signed.")
    for name in headers:
        if name.startswith("x-amz-") and not _AMZ_HEADERS.fullmatch(name):
            raise ForbiddenError(f"Requests with the header {name} are not signed.")

    bucket, key = _bucket_and_key(store.profile, url, path)
    query = {name: value for name, value in pairs if name != "x-id"}
    folders = readable if request.method in ("GET", "HEAD") else writable
    keys = _keys_touched(request, key, query)
    for touched in keys:
        _ensure_inside(bucket, touched, folders)

    signed = {
        name: value for name, value in headers.items() if name.startswith("x-amz-") or name == "content-md5"
    }
    if "delete" in query:
        signed |= _body_binding(request.body or "", headers)
    # Rebuilt from what was checked, so that no other reading of the client's text can be signed.
    uri = url._replace(path=quote(path), query=urlencode(pairs, quote_via=quote), fragment="").geturl()
    added = _authorize(store, request.method, uri, signed)
    return Signature(
        uri, {name: value for name, value in added.items() if headers.get(name.lower()) != value}
    )


def _bucket_and_key(profile: BucketProfile, url: SplitResult, path: str) -> tuple[str, str]:
    """The host is signed too, so it must be this store's."""
    if profile.endpoint_url:
        endpoint = urlsplit(profile.endpoint_url)
        service = re.escape(endpoint.netloc.removesuffix(":443").removesuffix(":80"))
    else:
        service = rf"s3(\.dualstack)?([.-]{re.escape(profile.region_name)})?\.amazonaws\.com(\.cn)?"
    prefix = "" if profile.endpoint_url else r"(?:(?P<bucket>[a-z0-9.-]+)\.)?"
    if not (host := re.fullmatch(rf"{prefix}{service}(:443|:80)?", url.netloc)):
        raise ForbiddenError(f"{url.netloc[:200]} is not this table's storage.")
    if bucket := host.groupdict().get("bucket"):
        return bucket, path[1:]
    bucket, _, key = path[1:].partition("/")
    return bucket, key


def _keys_touched(request: SignRequest, key: str, query: Mapping[str, str]) -> list[str]:
    if key and set(query) in _OBJECT_PARAMETERS.get(request.method, ()):
        return [key]
    if not key and request.method == "GET" and set(query) <= _LIST_PARAMETERS:
        # A prefix matches as text: `table` would list `table2` too, so only its folder counts.
        return [query.get("prefix", "").rpartition("/")[0] + "/listing"]
    if not key and request.method == "POST" and set(query) == {"delete"}:
        return _keys_to_delete(request.body or "")
    raise ForbiddenError("Only reading, writing, listing and deleting a table's files are signed.")


def _keys_to_delete(body: str) -> list[str]:
    try:
        # Comments, entities and CDATA are where two XML parsers could read different keys.
        elements = [] if "<!" in body else list(ElementTree.fromstring(body).iter())
    except ElementTree.ParseError:
        elements = []
    tags = [element.tag.rpartition("}")[2] for element in elements]
    keys = [element for element, tag in zip(elements, tags, strict=True) if tag == "Key"]
    if (
        not keys
        or not set(tags) <= {"Delete", "Object", "Key", "Quiet"}
        or any(map(len, keys))
        or "<?" in body[1:]
    ):
        raise ForbiddenError(
            "A request to delete objects is signed only with its body, a plain list of keys."
        )
    return [key.text or "" for key in keys]


def _body_binding(body: str, headers: Mapping[str, str]) -> dict[str, str]:
    """Tie the signature to the keys that were checked, or the client could send other ones with it."""
    content = body.encode()
    md5 = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
    crc32 = base64.b64encode(zlib.crc32(content).to_bytes(4)).decode()
    if headers.get("content-md5", md5) != md5 or headers.get("x-amz-checksum-crc32", crc32) != crc32:
        raise ForbiddenError("The request's checksum is not that of its body.")
    return {"content-md5": md5, "x-amz-content-sha256": hashlib.sha256(content).hexdigest()}


def _ensure_inside(bucket: str, key: str, folders: Sequence[Location]) -> None:
    try:
        location = Location.parse(f"s3://{bucket}/{key}")
    except InvalidInputError:
        location = None
    if location is None or not any(folder.contains(location.parent) for folder in folders):
        raise ForbiddenError(
            f"This request for s3://{bucket[:100]}/{key[:500]} is outside what you may do to the table."
        )


class _Signer(S3SigV4Auth):
    def __init__(self, credentials: Credentials, region: str, payload_hash: str) -> None:
        super().__init__(credentials, "s3", region)
        self._payload_hash = payload_hash

    def payload(self, request: AWSRequest) -> str:
        return self._payload_hash


def _authorize(store: S3Store, method: str, uri: str, headers: Mapping[str, str]) -> dict[str, str]:
    keys = store.own_credentials()
    request = AWSRequest(method, uri, dict(headers))
    credentials = Credentials(keys.access_key or "", keys.secret_key or "", keys.token)
    payload_hash = headers.get("x-amz-content-sha256", UNSIGNED_PAYLOAD)
    _Signer(credentials, store.profile.region_name, payload_hash).add_auth(request)
    return dict(request.headers.items())
