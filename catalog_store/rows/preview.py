"""Shows how an upload would be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from catalog_store.model import limits
from catalog_store.model.types import Column, DataType
from catalog_store.rows.json.encoding import json_objects
from catalog_store.rows.upload import Upload

_SAMPLE_ROWS = 20
_SAMPLE_CHARACTERS = limits.MIB


@dataclass(frozen=True, slots=True)
class PreviewColumn:
    name: str
    type: DataType
    nullable: bool
    new: bool
    proposed_type: DataType | None


@dataclass(frozen=True, slots=True)
class UploadPreview:
    columns: Sequence[PreviewColumn]
    rows: int
    # The first rows, each as a JSON object.
    sample: Sequence[str]
    options: Mapping[str, object]


def preview_upload(
    upload: Upload, known: Sequence[Column], added: Sequence[Column], upsert_key: Sequence[str]
) -> UploadPreview:
    """Check every row, as a load does."""
    columns = (*known, *added)
    rows = 0
    first_rows = []
    for batch in upload.batches(columns, upsert_key):
        if rows < _SAMPLE_ROWS:
            first_rows.append(batch.slice(0, _SAMPLE_ROWS - rows))
        rows += len(batch)
    given = set(upload.given_columns(columns))
    shown = {position: column for position, column in enumerate(columns) if column.name in given}
    sample: list[str] = []
    for batch in first_rows if shown else ():
        objects = json_objects(batch.select(list(shown)).columns, list(shown.values()), int64_as_string=False)
        for text in objects.to_pylist():
            if sum(map(len, sample)) < _SAMPLE_CHARACTERS:
                sample.append(text)
    described = [
        PreviewColumn(
            column.name,
            column.type,
            column.nullable,
            position >= len(known),
            upload.proposed_types.get(column.name),
        )
        for position, column in shown.items()
    ]
    return UploadPreview(described, rows, sample, upload.options_used())
