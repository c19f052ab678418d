"""The rows of which some version has matched an erasure's filter."""

from collections.abc import Collection, Sequence, Set
from typing import Any

import pyarrow as pa

from catalog_store.capture.rows.keys import key_texts
from catalog_store.capture.rows.tombstones import Erased, ErasedRow, values_text
from catalog_store.erasure.model import MAX_KEYS, Findings
from catalog_store.erasure.versions import RowVersion
from catalog_store.model.errors import TooLargeError
from catalog_store.rows.transport import arrow_type
from engine.jobs.erasure.matching import RowMatcher


def key_text(key: Sequence[Any]) -> str:
    return key_texts([[value] for value in key])[0]


def too_many_rows() -> TooLargeError:
    return TooLargeError(
        f"An erasure follows at most {MAX_KEYS:,} rows of a table: narrow the filter.", field="filter"
    )


class MatchedRows:
    def __init__(self, matcher: RowMatcher) -> None:
        self._matcher = matcher
        # By their texts.
        self.keys: dict[str, Sequence[Any]] = {}
        # The keys' texts, with the ranks at which they matched.
        self.matches = set[tuple[str, int]]()
        self._names: set[tuple[str | None, ErasedRow]] = set()
        self._values = set[str]()

    def add(self, key: Sequence[Any] | None, source: str | None, row_id: str | None, ranked: int) -> None:
        text = key_text(key) if key and None not in key else None
        if key and text is not None:
            self.keys[text] = key
            self.matches.add((text, ranked))
        primary_key = text if self._matcher.schema.primary_key else None
        self._names.add((text, ErasedRow(source, primary_key, row_id)))
        if len(self._names) > MAX_KEYS:
            raise too_many_rows()

    def add_values(self, values: Sequence[Any]) -> None:
        """What the filter's fields held in a match."""
        self._values.add(values_text(values, self._matcher.fields))

    def as_arrow(self, texts: Collection[str]) -> pa.Table:
        columns = self._matcher.key_columns
        keys = [self.keys[text] for text in texts]
        return pa.table(
            {one.name: pa.array([key[at] for key in keys], arrow_type(one)) for at, one in enumerate(columns)}
        )

    def as_findings(self, versions: Sequence[RowVersion]) -> Findings:
        keys = self.as_arrow(self.keys)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, keys.schema) as writer:
            writer.write_table(keys)
        packed = sink.getvalue().to_pybytes()
        return Findings(self._matcher.schema.schema_id, packed, sorted(self.matches), versions)

    def recall(self, findings: Findings) -> None:
        columns = pa.ipc.open_stream(findings.keys).read_all().columns
        keys = zip(*(column.to_pylist() for column in columns), strict=True)
        self.keys.update((key_text(key), key) for key in keys)
        self.matches.update(findings.matches)

    def as_events_know_them(self, texts: Set[str]) -> Erased:
        rows = {row for text, row in self._names if text is None or text in texts}
        return Erased(rows, [chain[-1].id for chain in self._matcher.fields], self._values)
