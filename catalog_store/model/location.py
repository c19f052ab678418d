"""The one type that normalises and compares places in storage."""

import re
from dataclasses import dataclass
from typing import Literal

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_LOCATION_BYTES

_BUCKET_URL = re.compile(r"(?:s3|s3a|s3n|r2)://([a-z0-9][a-z0-9._-]{1,254})(/.*)?", re.DOTALL)
_FILE_URL = re.compile(r"(?:file://|file:)?(/.*)", re.DOTALL)
_NAMES_A_HOST = re.compile(r"(file:)?//[^/]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Wildcards and variables in a storage policy, and what engines' URL parsers disagree about.
_UNSAFE_IN_PREFIX = re.compile(r"[*?$#%\\{}\[\]\"<>|^`]")
_MAX_KEY_BYTES = 1024
_MAX_FILE_NAME_BYTES = 255
_MAX_PATH_BYTES = 4000


@dataclass(frozen=True, slots=True)
class Location:
    """A folder or a file. R2 speaks S3, so both have the scheme `s3`."""

    scheme: Literal["file", "s3"]
    bucket: str
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, *, field: str = "location") -> "Location":
        """Read a path or URL. Nothing is percent-decoded: Iceberg's paths are literal."""
        scheme: Literal["file", "s3"]
        if match := _BUCKET_URL.fullmatch(text):
            scheme = "s3"
            bucket = match[1]
            path = (match[2] or "/")[1:].rstrip("/")
            parts = path.split("/") if path else []
        elif (match := _FILE_URL.fullmatch(text)) and not _NAMES_A_HOST.match(text):
            scheme = "file"
            bucket = ""
            parts = [part for part in match[1].split("/") if part]
        else:
            raise InvalidInputError(
                f"{text!r} is not a location: use an absolute path, file:///path or s3://bucket/path.",
                field=field,
            )
        if _CONTROL.search(text) or {"", ".", ".."}.intersection(parts):
            raise InvalidInputError(
                f"{text!r} is not a location: it has a control character, '.', '..' or an empty segment.",
                field=field,
            )
        location = cls(scheme, bucket, tuple(parts))
        if _exceeds_storage(location):
            raise InvalidInputError(f"{text[:100]!r}… is longer than storage allows.", field=field)
        return location

    @classmethod
    def parse_prefix(cls, text: str, *, field: str = "location") -> "Location":
        """Read a folder that access will be granted to, and which may therefore enter a policy."""
        location = cls.parse(text, field=field)
        if match := _UNSAFE_IN_PREFIX.search(location.key):
            raise InvalidInputError(f"A location cannot contain {match[0]!r}: {text}", field=field)
        if location.scheme == "s3" and not location.key.isascii():
            # R2 normalises Unicode in keys, so two different prefixes could name the same objects.
            raise InvalidInputError(f"A location in a bucket must be ASCII: {text}", field=field)
        if len(str(location).encode()) > MAX_LOCATION_BYTES:
            raise InvalidInputError(f"A location has at most {MAX_LOCATION_BYTES} bytes.", field=field)
        return location

    @property
    def key(self) -> str:
        return "/".join(self.parts)

    @property
    def parent(self) -> "Location":
        return Location(self.scheme, self.bucket, self.parts[:-1])

    @property
    def root(self) -> "Location":
        """The bucket, or the top of the file system."""
        return Location(self.scheme, self.bucket, ())

    def __str__(self) -> str:
        if self.scheme == "s3" and not self.parts:
            return f"s3://{self.bucket}"
        return f"{self.scheme}://{self.bucket}/{self.key}"

    def __truediv__(self, relative: str) -> "Location":
        return Location(self.scheme, self.bucket, (*self.parts, *relative.split("/")))

    def contains(self, other: "Location") -> bool:
        """True for this location itself and all below it."""
        same_root = (self.scheme, self.bucket) == (other.scheme, other.bucket)
        return same_root and other.parts[: len(self.parts)] == self.parts

    def overlaps(self, other: "Location") -> bool:
        return self.contains(other) or other.contains(self)

    def lineage(self) -> list["Location"]:
        """Every location that contains this one, itself included."""
        return [Location(self.scheme, self.bucket, self.parts[:n]) for n in range(len(self.parts) + 1)]


def _exceeds_storage(location: Location) -> bool:
    key = location.key.encode(errors="replace")
    if location.scheme == "s3":
        return len(key) > _MAX_KEY_BYTES
    return len(key) > _MAX_PATH_BYTES or max(map(len, key.split(b"/"))) > _MAX_FILE_NAME_BYTES
