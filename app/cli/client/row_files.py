"""The formats of the files that rows are loaded from and saved to."""

from pathlib import Path
from typing import TypeVar

import click

from catalog_store.rows.formats import RowFormat, UploadFormat, format_by_name

FORMAT_NAMES = click.Choice(RowFormat, case_sensitive=False)
_BY_SUFFIX = {
    **{f".{row_format}": row_format for row_format in RowFormat},
    ".jsonl": RowFormat.NDJSON,
    ".arrows": RowFormat.ARROW,
}
_Format = TypeVar("_Format")


def format_to_read(file: Path) -> UploadFormat:
    return _known(format_by_name(file.name), file, "--input-format")


def format_to_write(file: Path) -> RowFormat:
    return _known(_BY_SUFFIX.get(file.suffix.lower()), file, "--output-format")


def _known(found: _Format | None, file: Path, flag: str) -> _Format:
    if found is None:
        raise click.UsageError(f"The name {str(file)!r} does not say which format it has: give {flag}.")
    return found
