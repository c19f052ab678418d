"""Follows each column from one version of a template to the next, so that any two versions can be compared."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from catalog_store.model.errors import InvalidInputError

# Stored with a version, for each table that the template has ever had: `columns` in the definition's order,
# and `retired` for those that it has dropped. Each is `{id, names, renamed_from}`.
Trace: TypeAlias = Mapping[str, Sequence[Mapping[str, Any]]]
_NO_HISTORY: Trace = {"columns": (), "retired": ()}


def retire(trace: Trace) -> Trace:
    """For a table that the template no longer has. It may come back."""
    return {"columns": [], "retired": [*trace["retired"], *trace["columns"]]}


def follow(columns: Sequence[Mapping[str, Any]], earlier: Trace | None, version: int) -> Trace:
    """A name that comes back is the column that it was, so a tenant that missed the drop keeps its values."""
    earlier = earlier or _NO_HISTORY
    known = (*earlier["retired"], *earlier["columns"])
    by_name = {column["names"][-1]: column for column in known}
    sources = _renames(columns, by_name, strict=bool(earlier["columns"]))
    taken = {source["id"] for source in sources.values()}
    followed = []
    for index, column in enumerate(columns):
        name = column["name"]
        source = sources.get(name)
        if source is None and name in by_name and by_name[name]["id"] not in taken:
            source = by_name[name]
        source = source or {"id": f"{version}.{index}", "names": ()}
        names = [*(former for former in source["names"] if former != name), name]
        followed.append({"id": source["id"], "names": names, "renamed_from": column.get("renamed_from")})
    alive = {column["id"] for column in followed}
    return {"columns": followed, "retired": [column for column in known if column["id"] not in alive]}


def _renames(
    columns: Sequence[Mapping[str, Any]], by_name: Mapping[str, Mapping[str, Any]], *, strict: bool
) -> dict[str, Mapping[str, Any]]:
    """By new name. A `renamed_from` that an earlier version has carried out may stay in the document."""
    vacated = {column.get("renamed_from") for column in columns}
    sources: dict[str, Mapping[str, Any]] = {}
    renamed = set[str]()
    for index, column in enumerate(columns):
        name = column["name"]
        former = column.get("renamed_from")
        where = f"columns[{index}].renamed_from"
        if former is None or former == name:
            continue
        same = by_name.get(name)
        if same and (same["renamed_from"] == former or (former in same["names"] and name not in vacated)):
            continue
        if former in renamed:
            raise InvalidInputError(f"Two columns are renamed from {former!r}.", field=where)
        if former in by_name:
            renamed.add(former)
            sources[name] = by_name[former]
        elif strict and same is None:
            raise InvalidInputError(
                f"{name} cannot be renamed from {former[:300]!r}: the table has no such column "
                "in the template's latest version.",
                field=where,
            )
    return sources
