"""How to reach one S3-compatible service."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.location import Location

_AWS_URLS = (
    re.compile(r"https://(?P<bucket>[^/]+)\.s3[.-](?P<region>[a-z0-9-]+)\.amazonaws\.com(?P<path>/.*)?"),
    re.compile(r"https://s3[.-](?P<region>[a-z0-9-]+)\.amazonaws\.com/(?P<bucket>[^/]+)(?P<path>/.*)?"),
    re.compile(r"s3://(?P<bucket>[^/]+)\.s3[.-](?P<region>[a-z0-9-]+)\.amazonaws\.com(?P<path>/.*)?"),
)


@dataclass(frozen=True, slots=True)
class BucketProfile:
    """Without keys, boto3's usual chain finds the server's own."""

    endpoint: str | None = None
    region: str | None = None
    access_key_id: str | None = field(default=None, repr=False)
    secret_access_key: str | None = field(default=None, repr=False)
    access: Literal["vend", "sign"] | None = None
    role_arn: str | None = None
    sts_endpoint: str | None = None
    kms_key_id: str | None = None
    # Set for R2 alone.
    account_id: str | None = None
    jurisdiction: str | None = None

    @property
    def is_r2(self) -> bool:
        return self.account_id is not None

    @property
    def endpoint_url(self) -> str | None:
        if self.endpoint or not self.is_r2:
            return self.endpoint and self.endpoint.rstrip("/")
        return (
            f"https://{'.'.join(filter(None, (self.account_id, self.jurisdiction)))}.r2.cloudflarestorage.com"
        )

    @property
    def region_name(self) -> str:
        return "auto" if self.is_r2 else self.region or "us-east-1"

    @property
    def vends(self) -> bool:
        """AWS's STS needs a role to assume, so without one we sign. MinIO's takes any role."""
        return self.access == "vend" if self.access else bool(self.is_r2 or self.role_arn or self.endpoint)

    def client_settings(self) -> dict[str, str]:
        """What an Iceberg client needs to reach this store, in the names of Java and of PyIceberg."""
        settings = {"client.region": self.region_name, "s3.region": self.region_name}
        if self.endpoint_url:
            settings |= {"s3.endpoint": self.endpoint_url, "s3.path-style-access": "true"}
        if self.kms_key_id:
            settings |= {"s3.sse.type": "kms", "s3.sse.key": self.kms_key_id}
        if self.is_r2:
            # R2 fails the signatures of Java's chunked uploads.
            settings["s3.chunked-encoding-enabled"] = "false"
        return settings


def parse_storage(url: str, options: dict[str, Any], *, field: str) -> tuple[Location, BucketProfile]:
    """Read a warehouse's URL, which may carry a region, together with the options set beside it."""
    options = {key: value for key, value in options.items() if value is not None}
    url, _, query = url.partition("?")
    for key, value in parse_qsl(query):
        if key not in ("region", "jurisdiction"):
            raise InvalidInputError(
                f"A storage URL takes only region and jurisdiction, not {key}.", field=field
            )
        options[key] = value
    for pattern in _AWS_URLS:
        if match := pattern.fullmatch(url):
            url, options["region"] = f"s3://{match['bucket']}{match['path'] or ''}", match["region"]
    profile = BucketProfile(**options)
    if url.startswith("r2://") and not profile.is_r2:
        raise InvalidInputError("An r2:// location needs the Cloudflare account id.", field=field)
    if profile.is_r2 and profile.kms_key_id:
        raise InvalidInputError("R2 encrypts everything itself and takes no KMS key.", field=field)
    for name in ("region", "account_id", "jurisdiction"):
        if not re.fullmatch(r"[a-z0-9-]+", getattr(profile, name) or "unset"):
            raise InvalidInputError(f"The {name} has only lowercase letters, digits and '-'.", field=field)
    for name in ("endpoint", "sts_endpoint"):
        if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", getattr(profile, name) or "http://unset"):
            raise InvalidInputError(
                f"The {name} is a URL such as https://host:9000, with no path.", field=field
            )
    if profile.vends and not (profile.is_r2 or profile.role_arn or profile.endpoint):
        raise InvalidInputError("Vending credentials on AWS needs a role to assume.", field=field)
    return Location.parse_prefix(url, field=field), profile
