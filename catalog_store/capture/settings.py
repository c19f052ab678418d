"""The `LAKEWARD_CAPTURE_*` settings."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

Compression = Literal["zstd", "snappy", "gzip", "uncompressed"]
MAX_FLUSH_EVENTS = 10_000_000
MAX_FLUSH_MB = 128
MAX_FLUSH_SECONDS = 86_400
MAX_ROW_GROUP_MB = 512


class CaptureSettings(BaseModel):
    capture_flush_events: Annotated[int, Field(ge=1, le=MAX_FLUSH_EVENTS)] = 10_000
    capture_flush_mb: Annotated[int, Field(ge=1, le=MAX_FLUSH_MB)] = 32
    capture_flush_seconds: Annotated[int, Field(ge=1, le=MAX_FLUSH_SECONDS)] = 60
    capture_row_group_mb: Annotated[int, Field(ge=1, le=MAX_ROW_GROUP_MB)] = 128
    capture_compression: Compression = "zstd"
    capture_date_format: str | None = None
    capture_decimal: Literal[".", ","] = "."
    capture_buffer_mb: PositiveInt = 128
    capture_dead_letter_mb: PositiveInt = 1024
    capture_memory_hours: PositiveFloat = 24
    capture_unrouted_mb: PositiveInt = 1024
    source_copy_connections: PositiveInt = 4
    source_range_mb: PositiveFloat = 64


@dataclass(frozen=True, slots=True)
class FlushSettings:
    """Those that a tenant can override."""

    flush_events: int
    flush_mb: int
    flush_seconds: int
    row_group_mb: int
    compression: str
    date_format: str | None
    decimal: str

    @classmethod
    def of(cls, settings: CaptureSettings, overrides: Mapping[str, Any]) -> "FlushSettings":
        return cls(*(overrides.get(name) or getattr(settings, f"capture_{name}") for name in OVERRIDABLE))


OVERRIDABLE = tuple(field.name for field in fields(FlushSettings))
