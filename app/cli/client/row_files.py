"""The formats of the files that rows are loaded from and saved to."""

from pathlib import Path

import click

from catalog_store.rows.formats import RowFormat

FORMAT_NAMES = click.Choice(RowFormat, case_sensitive=False)
_BY_SUFFIX = {
    **{f".{row_format}": row_format for row_format in RowFormat},
    ".jsonl": RowFormat.NDJSON,
    ".arrows": RowFormat.ARROW,
}
_ONLY_READ = {".tsv": RowFormat.CSV, ".txt": RowFormat.CSV, ".feather": RowFormat.ARROW}


def format_to_read(file: Path) -> RowFormat:
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    return _known((_BY_SUFFIX | _ONLY_READ).get(suffix), file, "--input-format")


def format_to_write(file: Path) -> RowFormat:
    return _known(_BY_SUFFIX.get(file.suffix.lower()), file, "--output-format")


def _known(row_format: RowFormat | None, file: Path, flag: str) -> RowFormat:
    if row_format is None:
        raise click.UsageError(f"The name {str(file)!r} does not say which format it has: give {flag}.")
    return row_format
