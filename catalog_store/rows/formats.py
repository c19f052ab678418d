"""The formats in which rows enter and leave the API."""

from enum import StrEnum
from pathlib import PurePath
from typing import TypeAlias


class RowFormat(StrEnum):
    JSON = "json"
    NDJSON = "ndjson"
    CSV = "csv"
    PARQUET = "parquet"
    ARROW = "arrow"

    @property
    def media_type(self) -> str:
        return _SPELLINGS[self][0]


class Container(StrEnum):
    """What only an upload can be."""

    XLSX = "xlsx"
    ZIP = "zip"

    @property
    def media_type(self) -> str:
        return _CONTAINER_SPELLINGS[self][0]


UploadFormat: TypeAlias = RowFormat | Container
UPLOAD_FORMATS: dict[str, UploadFormat] = {one.value: one for one in (*RowFormat, *Container)}

# The first of each is the one that we send.
_SPELLINGS = {
    RowFormat.JSON: ("application/json", "text/json"),
    RowFormat.NDJSON: (
        "application/x-ndjson",
        "application/ndjson",
        "application/jsonl",
        "application/jsonlines",
        "application/x-jsonlines",
    ),
    RowFormat.CSV: ("text/csv", "application/csv", "text/tab-separated-values"),
    RowFormat.PARQUET: ("application/vnd.apache.parquet", "application/x-parquet", "application/parquet"),
    RowFormat.ARROW: ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"),
}

MEDIA_TYPES: dict[str, RowFormat] = {
    media_type: row_format for row_format, spellings in _SPELLINGS.items() for media_type in spellings
}
_CONTAINER_SPELLINGS = {
    Container.XLSX: ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",),
    Container.ZIP: ("application/zip", "application/x-zip-compressed"),
}
UPLOAD_MEDIA_TYPES: dict[str, UploadFormat] = {
    **MEDIA_TYPES,
    **{media_type: one for one, spellings in _CONTAINER_SPELLINGS.items() for media_type in spellings},
}

_BY_ENDING: dict[str, UploadFormat] = {
    **UPLOAD_FORMATS,
    "jsonl": RowFormat.NDJSON,
    "tsv": RowFormat.CSV,
    "txt": RowFormat.CSV,
    "arrows": RowFormat.ARROW,
    "feather": RowFormat.ARROW,
    "xlsm": Container.XLSX,
}


def format_by_name(name: str) -> UploadFormat | None:
    return _BY_ENDING.get(PurePath(name.lower().removesuffix(".gz")).suffix[1:])
