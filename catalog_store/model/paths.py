"""Dotted paths into a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType


@dataclass(frozen=True, slots=True)
class ColumnPath:
    """A column, then the struct fields below it. `keys` go on into a variant's JSON."""

    chain: tuple[Column, ...]
    keys: tuple[str, ...] = ()

    @property
    def leaf(self) -> Column:
        return self.chain[-1]

    @property
    def type(self) -> DataType:
        return self.leaf.type

    def __str__(self) -> str:
        return ".".join((types.dotted(self.chain), *self.keys))


def find_chain(columns: Sequence[Column], text: str) -> tuple[Column, ...] | None:
    """Like `resolve_path`, but also through `element`, `key` and `value`, and never into a variant."""
    path = _find(columns, text, through_collections=True)
    return path.chain if path and not path.keys else None


def resolve_path(columns: Sequence[Column], text: str, *, field: str) -> ColumnPath:
    if path := _find(columns, text, through_collections=False):
        return path
    raise unknown_column(columns, text, field=field)


def unknown_column(columns: Sequence[Column], text: str, *, field: str) -> InvalidInputError:
    names = {types.dotted(chain).casefold(): types.dotted(chain) for chain in types.walk(columns)}
    close = [names[name] for name in get_close_matches(text[:300].casefold(), names, n=1)]
    hint = f" Did you mean {close[0]!r}?" if close and close[0] != text else ""
    if close == [text]:
        hint = " A path cannot go through a list or a map."
    return InvalidInputError(f"The table has no column {text[:300]!r}.{hint}", field=field)


def _find(columns: Sequence[Column], text: str, *, through_collections: bool) -> ColumnPath | None:
    # A name may itself contain dots, so the whole name wins over a path.
    for column in columns:
        if column.name == text:
            return ColumnPath((column,))
    for column in columns:
        if not text.startswith(column.name + "."):
            continue
        rest = text[len(column.name) + 1 :]
        if column.type == types.VARIANT:
            return ColumnPath((column,), tuple(rest.split(".")))
        if isinstance(column.type, types.StructType) or through_collections:
            below = _find(types.children(column.type), rest, through_collections=through_collections)
            if below:
                return ColumnPath((column, *below.chain), below.keys)
    return None
