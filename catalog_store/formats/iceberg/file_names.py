"""The names that columns get inside Iceberg's data files."""

import re
from collections.abc import Sequence

from catalog_store.model import types
from catalog_store.model.errors import ConflictError
from catalog_store.model.types import Column

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def name_in_files(name: str) -> str:
    """Return the name as Iceberg's Java writer makes it valid for Avro, one UTF-16 unit at a time."""
    if _PLAIN.fullmatch(name):
        return name
    units = map(chr, memoryview(name.encode("utf-16-le", "surrogatepass")).cast("H"))
    spelled = "".join(u if u.isalpha() or u.isdecimal() or u == "_" else f"_x{ord(u):X}" for u in units)
    return f"_{spelled}" if spelled[:1].isdecimal() else spelled


def ensure_distinct_in_files(columns: Sequence[Column]) -> None:
    """Refuse two columns that would share a name there, such as `2fa` and `_2fa`: no row could be written."""
    names: dict[str, str] = {}
    for column in columns:
        if (other := names.setdefault(name_in_files(column.name), column.name)) != column.name:
            raise ConflictError(
                f"Iceberg gives the columns {other!r} and {column.name!r} one name in its files: rename one.",
                field=column.name,
            )
        ensure_distinct_in_files(types.children(column.type))
