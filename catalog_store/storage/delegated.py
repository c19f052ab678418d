"""Storage for a Spark task, which has none of the server's keys: only what was granted for each of its tables."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock, local
from typing import TYPE_CHECKING, Any

import requests
from botocore import UNSIGNED
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config

from catalog_store.model.errors import UnavailableError
from catalog_store.model.location import Location
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.local import LocalStore
from catalog_store.storage.profile import BucketProfile
from catalog_store.storage.s3 import S3Files, client_config, new_session
from catalog_store.storage.vending import TemporaryCredentials

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# Other tables wait for the task, so it gives up soon. Spark's own writer then tries, with more patience.
_IMPATIENT = Config(
    signature_version=UNSIGNED,
    connect_timeout=1,
    read_timeout=3,
    retries={"mode": "standard", "total_max_attempts": 2},
)
_SIGNING_SECONDS = 10
_making_client = Lock()
_calling = local()


@dataclass(frozen=True, slots=True)
class RemoteSigner:
    """The route that signs a table's requests, for a store that has no temporary keys."""

    url: str
    user: str
    token: str = field(repr=False)

    def sign(self, request: AWSRequest) -> None:
        headers = {name: [value] for name, value in request.headers.items() if isinstance(value, str)}
        body = {"method": request.method, "uri": request.url, "headers": headers}
        try:
            response = _http().post(
                self.url, json=body, auth=(self.user, self.token), timeout=_SIGNING_SECONDS
            )
            response.raise_for_status()
            signed = response.json()
        except requests.RequestException as error:
            raise UnavailableError(f"A request to storage was not signed: {error}") from error
        request.url = signed["uri"]
        for name, [value] in signed["headers"].items():
            del request.headers[name]
            request.headers[name] = value


@dataclass(frozen=True, slots=True)
class StorageGrant:
    """How to reach one table's files. Local files have no profile, and a profile here has no keys."""

    table_id: str
    locations: Sequence[Location]
    profile: BucketProfile | None = None
    authority: TemporaryCredentials | RemoteSigner | None = None

    def open(self, seconds: float) -> TableFiles:
        """A bucket gets no new request after so many seconds."""
        if self.profile is None or self.authority is None:
            return TableFiles(self.table_id, LocalStore(), self.locations)
        return TableFiles(self.table_id, _GrantedFiles(self.profile, self.authority, seconds), self.locations)


class _GrantedFiles(S3Files):
    """Tables share a store's client and its connections, since a client costs more than a small write.

    The client has no keys. Each request is signed as the table whose thread makes it.
    """

    def __init__(
        self, profile: BucketProfile, authority: TemporaryCredentials | RemoteSigner, seconds: float
    ) -> None:
        super().__init__(profile)
        self._authority = authority
        self._deadline = time.monotonic() + seconds

    @property
    def client(self) -> "S3Client":
        _calling.files = self
        with _making_client:
            return _keyless_client(self.profile)

    def sign(self, request: AWSRequest) -> None:
        if time.monotonic() > self._deadline:
            raise UnavailableError("Storage is too slow for a task that other tables wait for.")
        if isinstance(self._authority, RemoteSigner):
            self._authority.sign(request)
        else:
            S3SigV4Auth(self._authority.for_signing(), "s3", self.profile.region_name).add_auth(request)


@lru_cache(maxsize=64)
def _keyless_client(profile: BucketProfile) -> "S3Client":
    config = client_config(profile).merge(_IMPATIENT)
    client = new_session(profile, None, None).client("s3", endpoint_url=profile.endpoint_url, config=config)
    client.meta.events.register_last("request-created.s3", _sign)
    return client


def _sign(request: AWSRequest, **_: Any) -> None:
    _calling.files.sign(request)


def _http() -> requests.Session:
    if not hasattr(_calling, "http"):
        _calling.http = requests.Session()
    return _calling.http
