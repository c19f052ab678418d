"""The rows that a commit took out and put in, as its format tells them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from catalog_store.model.tables import TableVersion


@dataclass(frozen=True, slots=True)
class CommitRows:
    """Each frame has the table's columns. A row that is on both sides was only moved."""

    removed: list[DataFrame] = field(default_factory=list)
    added: list[DataFrame] = field(default_factory=list)
    # About the most rows that they hold together, where that is known.
    most_rows: int | None = None


# Given the version that a commit made, and the id of the snapshot before it.
ReadCommit = Callable[[TableVersion, int | None], CommitRows]
