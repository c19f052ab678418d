"""What `Upload` needs from the reader of a format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import pyarrow as pa

from catalog_store.model.types import Column
from catalog_store.rows.inference import Inferred
from catalog_store.rows.omissions import Omitted


class Chunk(Protocol):
    """Some rows, as they were parsed."""

    @property
    def names(self) -> Sequence[str]:
        """The columns that these rows carry, as the upload spells them."""

    def __len__(self) -> int: ...

    def row_number(self, index: int) -> int: ...

    def first_mention(self, name: str) -> int | None:
        """The number of the row that first names a column, unless the file's own schema does."""

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        """Raises BadValueError. Only JSON rows can spell one column's name in several ways."""

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        """Find the rows that leave out a column, or fields of it. Call it once `convert` has passed."""


class RowSource(Protocol):
    # What errors call a row: "Line" or "Row".
    unit: str

    def chunks(self, columns: Sequence[Column]) -> Iterator[Chunk]:
        """A file with a header and no rows gives one empty chunk, so that its names are checked."""

    def infer(self, known: Sequence[Column]) -> dict[str, Inferred]:
        """The types of the columns that `known` lacks, in the upload's order."""

    def found_options(self) -> Mapping[str, str | int]:
        """The options that the file has settled by itself, once it has been read."""
