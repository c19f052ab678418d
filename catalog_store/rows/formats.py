"""The formats in which rows enter and leave the API."""

from enum import StrEnum


class RowFormat(StrEnum):
    JSON = "json"
    NDJSON = "ndjson"
    CSV = "csv"
    PARQUET = "parquet"
    ARROW = "arrow"

    @property
    def media_type(self) -> str:
        return _SPELLINGS[self][0]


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
