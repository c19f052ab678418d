"""Works out the schema change that brings a tenant's table in line with its template, and keeps what is its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from catalog_store.model import types
from catalog_store.model.evolution import Breakage, is_promotion
from catalog_store.model.types import Column
from catalog_store.templates.model.templates import Lineage, TemplateTable


@dataclass
class Alignment:
    # As `evolve` takes it, and as a report lists it.
    change: dict[str, Any] = field(default_factory=dict)
    described: list[dict[str, Any]] = field(default_factory=list)
    # New comments, by field id.
    docs: dict[int, str | None] = field(default_factory=dict)
    # Where the template wants what the tenant has made its own. No migration settles these.
    conflicts: list[Breakage] = field(default_factory=list)
    # By lineage: the column's name now, if the table has it, and its name after the change.
    names_before: dict[str, str] = field(default_factory=dict)
    names_after: dict[str, str] = field(default_factory=dict)


def align(
    actual: Sequence[Column], base: TemplateTable | None, wanted: TemplateTable, field_ids: Mapping[str, int]
) -> Alignment:
    """`base` is the table in the version that the tenant has reached, however many versions ago."""
    aligner = _Aligner()
    was = _by_lineage(base)
    wants = _by_lineage(wanted)
    free = {column.id: column for column in actual}
    found: dict[str, Column] = {}

    def match(lineages: Iterable[Lineage], find: Callable[[Lineage], Column | None]) -> None:
        for lineage in lineages:
            if lineage.id not in found and (column := find(lineage)):
                found[lineage.id] = free.pop(column.id)

    def by_id(lineage: Lineage) -> Column | None:
        return free.get(field_ids.get(lineage.id, -1))

    def by_id_and_name(lineage: Lineage) -> Column | None:
        return column if (column := by_id(lineage)) and column.name in lineage.names else None

    def by_name(names: Iterable[str]) -> Column | None:
        return next((free[ids[name]] for name in names if ids.get(name) in free), None)

    ids = {column.name: column.id for column in actual}
    kept = [lineage for lineage, _ in wants.values() if lineage.id in was]
    gone = [lineage for lineage, _ in was.values() if lineage.id not in wants]
    match((*kept, *gone), by_id_and_name)
    # The tenant has renamed it, and that name stays.
    match(kept, by_id)
    # A migration gives a column a new id, and a rollback its old one.
    match(kept, lambda lineage: by_name(reversed(lineage.names)))
    match(wanted.lineages, lambda lineage: by_name(lineage.names[-1:]))

    own = {column.name.casefold() for column in free.values()}
    for lineage, target in wants.values():
        column = found.get(lineage.id)
        name = column.name if column and column.name not in lineage.names else target.name
        aligner.result.names_after[lineage.id] = name
        if name.casefold() in own:
            aligner.conflict(name, "the tenant has a column of its own by that name")
        elif column is None:
            aligner.add(name, target)
        else:
            aligner.result.names_before[lineage.id] = column.name
            aligner.column(column, name, was[lineage.id][1] if lineage.id in was else None, target)
    for lineage in gone:
        if lineage.id in found:
            aligner.drop(found[lineage.id].name, found[lineage.id])
    return aligner.result


def _by_lineage(table: TemplateTable | None) -> dict[str, tuple[Lineage, Column]]:
    pairs = zip(table.lineages, table.definition.columns, strict=True) if table else ()
    return {lineage.id: (lineage, column) for lineage, column in pairs}


def traced(path: str, names: Mapping[str, str]) -> tuple[str | None, str]:
    """A dotted path as its column's lineage and the rest of it, given each lineage's name."""
    owners = (lineage for lineage, name in names.items() if f"{path}.".startswith(f"{name}."))
    lineage = max(owners, key=lambda one: len(names[one]), default=None)
    return lineage, path if lineage is None else path[len(names[lineage]) :]


class _Aligner:
    def __init__(self) -> None:
        self.result = Alignment()

    def conflict(self, path: str, reason: str) -> None:
        self.result.conflicts.append(Breakage(path, reason))

    def add(self, path: str, column: Column) -> None:
        source = {"name": path, "type": str(column.type), "nullable": column.nullable, "doc": column.doc}
        self._list("add", source)
        self._describe("added", path, to=str(column.type))

    def drop(self, path: str, column: Column) -> None:
        self._list("drop", path)
        self._describe("dropped", path, was=str(column.type))

    def column(self, actual: Column, name: str, base: Column | None, target: Column) -> None:
        path = actual.name
        if name != path:
            self.result.change.setdefault("rename", {})[path] = name
            self._describe("renamed", name, was=path, to=name)
        self._type(path, actual, base, target)
        if target.nullable != actual.nullable and (base is None or base.nullable != target.nullable):
            self._list("make_optional" if target.nullable else "make_required", path)
            self._describe("made_optional" if target.nullable else "made_required", path)
        if target.doc not in (actual.doc, base.doc if base else None):
            self.result.docs[actual.id] = target.doc
            self._describe("documented", path)

    def _type(self, path: str, actual: Column, base: Column | None, target: Column) -> None:
        has = actual.type
        wants = target.type
        if types.is_nested(wants) and type(has) is type(wants):
            self._members(path, actual, base, target)
            return
        if has == wants:
            return
        tenants_own = base is None or str(base.type) != str(has)
        if not is_promotion(has, wants):
            if (base and base.type == wants) or (tenants_own and is_promotion(wants, has)):
                # The tenant chose its type, and the template has nothing new to say or fits within it.
                return
            if base is None:
                self.conflict(path, f"the tenant's own column is {has}, and the template's is {wants}")
                return
        self.result.change.setdefault("change_type", {})[path] = str(wants)
        self._describe("retyped", path, was=str(has), to=str(wants))

    def _members(self, path: str, actual: Column, base: Column | None, target: Column) -> None:
        has, had, wants = (
            {member.name: member for member in types.children(column.type)} if column else {}
            for column in (actual, base, target)
        )
        for name, member in wants.items():
            if name in has:
                self._type(f"{path}.{name}", has[name], had.get(name), member)
            else:
                self.add(f"{path}.{name}", member)
        for name in had:
            if name in has and name not in wants:
                self.drop(f"{path}.{name}", has[name])

    def _list(self, key: str, item: object) -> None:
        self.result.change.setdefault(key, []).append(item)

    def _describe(self, change: str, column: str, *, was: str | None = None, to: str | None = None) -> None:
        described = {"change": change, "column": column, "from": was, "to": to}
        self.result.described.append({key: value for key, value in described.items() if value is not None})
