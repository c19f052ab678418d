import io
import json

import pytest

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.transport import arrow_schema
from catalog_store.rows.upload import ReadOptions, open_upload


class Uploads:
    """Loads bodies of one format. Columns are `Column`s, or a mapping of names to spelled types."""

    def __init__(self, row_format):
        self.row_format = row_format

    def open(self, body, **options):
        data = body.encode() if isinstance(body, str) else body
        options["types"] = tuple(_columns(options.get("types", ())))
        return open_upload(io.BytesIO(data), self.row_format, ReadOptions(**options))

    def load(self, body, columns=None, **options):
        with self.open(body, **options) as upload:
            columns = upload.infer_columns() if columns is None else _columns(columns)
            batches = list(upload.batches(columns))
        assert all(batch.schema.equals(arrow_schema(columns), check_metadata=True) for batch in batches)
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]

    def infer(self, body, known=(), **options):
        with self.open(body, **options) as upload:
            return {column.name: str(column.type) for column in upload.infer_columns(_columns(known))}

    def settle(self, body, columns=None, **options):
        """Take each refusal's first choice. Returns the rows, and the options that were asked for."""
        asked = []
        while True:
            try:
                return self.load(body, columns, **options), asked
            except InvalidInputError as error:
                choice = error.details["choices"][0]
                assert choice["option"] not in asked, error.message
                asked.append(choice["option"])
                options |= as_option(choice)

    def refusal(self, body, columns=None, kind=InvalidInputError, **options):
        with pytest.raises(kind) as raised:
            self.load(body, columns, **options)
        return raised.value


def as_option(choice):
    option = choice["option"]
    if option == "types":
        return {option: json.loads(choice["value"])}
    return {option: (choice["value"],) if option == "null" else choice["value"]}


def _columns(columns):
    if isinstance(columns, dict):
        return [Column(name, parse_type(spelled)) for name, spelled in columns.items()]
    return columns


@pytest.fixture
def uploads():
    return Uploads


@pytest.fixture
def csv():
    return Uploads(RowFormat.CSV)


@pytest.fixture
def ndjson():
    return Uploads(RowFormat.NDJSON)


@pytest.fixture
def json_array():
    return Uploads(RowFormat.JSON)
