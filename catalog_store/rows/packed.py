"""Rows that travel to a task as Parquet, and are decoded only there."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True, slots=True)
class PackedRows:
    files: Sequence[bytes]
    # For each column its type, and its position in the files or else the value of all its rows.
    types: Sequence[pa.DataType]
    sources: Sequence[int | pa.Scalar]

    def unpack(self) -> pa.Table:
        schema = pa.schema([(f"c{place}", kind) for place, kind in enumerate(self.types)])
        return pa.concat_tables([schema.empty_table(), *(self._read(file, schema) for file in self.files)])

    def _read(self, file: bytes, schema: pa.Schema) -> pa.Table:
        rows = pq.ParquetFile(pa.BufferReader(file)).read(use_threads=False)
        arrays = [
            rows.column(source).cast(kind) if isinstance(source, int) else pa.repeat(source, len(rows))
            for source, kind in zip(self.sources, self.types, strict=True)
        ]
        return pa.table(arrays, schema=schema)
