"""Matches the names in an upload to a table's columns, ignoring case and surrounding spaces."""

from collections.abc import Iterable, Sequence

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column
from catalog_store.rows.problems import BadValueError, shown


def folded(name: str) -> str:
    return name.strip().casefold()


def as_field(name: str) -> str:
    """A name from an upload, made safe to send back in an error."""
    return name[:300].encode(errors="backslashreplace").decode()


def named_twice(name: str, unit: str, row: int) -> InvalidInputError:
    return InvalidInputError(
        f"{unit} {row} names the column {shown(name)} twice, ignoring case. Remove or rename one.",
        field=as_field(name),
        row=row,
    )


class NameIndex:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._exact = {column.name: column for column in columns}
        self._folded = {folded(column.name): column for column in columns}

    def find(self, name: str) -> Column | None:
        return self._exact.get(name) or self._folded.get(folded(name))

    def fields_named(self, names: Iterable[str]) -> list[str]:
        """A struct's own spelling of each name."""
        found: dict[str, None] = {}
        for name in names:
            field = self.find(name)
            if field is None:
                raise BadValueError(
                    name, "is not a field of this struct. Remove it, or add it to the schema."
                )
            if field.name in found:
                raise BadValueError(name, "is a field twice, ignoring case. Remove one.")
            found[field.name] = None
        return list(found)
