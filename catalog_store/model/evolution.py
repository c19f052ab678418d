"""Works out what a change does to a table's columns, and whether existing data or readers would break."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.paths import find_chain, unknown_column
from catalog_store.model.tables import SchemaVersion, ensure_unreserved, ensure_valid_columns
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column, DataType

Chain = tuple[Column, ...]


@dataclass(frozen=True, slots=True)
class Breakage:
    column: str
    reason: str


@dataclass
class Evolution:
    """Columns keep their ids here, retyped ones included. Added columns have none yet."""

    columns: tuple[Column, ...] = ()
    breaking: list[Breakage] = field(default_factory=list)
    # By field id: columns that go, that get a type which their files cannot be read as, or that stop taking nulls.
    dropped: set[int] = field(default_factory=set)
    retyped: dict[int, DataType] = field(default_factory=dict)
    required: set[int] = field(default_factory=set)
    # Of the retyped ones, those whose text is parsed as JSON.
    parsed: set[int] = field(default_factory=set)
    # Names of added columns that are required, and that existing rows therefore cannot have.
    added_required: list[str] = field(default_factory=list)
    # The names of top-level columns that become the primary key. With None it stays as it is.
    primary_key: tuple[str, ...] | None = None


def read_column(source: Mapping[str, Any], *, field: str) -> Column:
    """From the API's `{name, type, nullable?, doc?}`."""
    data_type = parse_type(source["type"], field=f"{field}.type")
    return Column(source["name"], data_type, source.get("nullable", True), doc=source.get("doc"))


def is_promotion(old: DataType, new: DataType) -> bool:
    """Whether files written as `old` can be read as `new`."""
    if isinstance(old, types.DecimalType) and isinstance(new, types.DecimalType):
        return old.scale == new.scale and old.precision <= new.precision
    return old == new or (old, new) in ((types.INT32, types.INT64), (types.FLOAT32, types.FLOAT64))


def is_convertible(old: DataType, new: DataType) -> bool:
    """Whether a migration can try. Each value must still come through unchanged."""
    if any(types.is_nested(kind) or kind in types.TICKS for kind in (old, new)):
        return False
    families = (
        (types.DATE, *types.TIMESTAMPS),
        tuple(kind for kind in (old, new) if types.is_numeric(kind) or kind == types.BOOLEAN),
    )
    if types.VARIANT in (old, new):
        return all(kind in (types.VARIANT, types.STRING, *families[1]) for kind in (old, new))
    return types.STRING in (old, new) or any(old in family and new in family for family in families)


def evolve(schema: SchemaVersion, change: Mapping[str, Any]) -> Evolution:
    """`change` is the API's request. Every name in it refers to the schema as it is before the change."""
    return _Planner(schema, change).plan()


def with_columns(schema: SchemaVersion, additions: Sequence[Mapping[str, Any]]) -> Evolution:
    """For the columns of an upload, which all go at the top, even one with a dot in its name."""
    columns = (*schema.columns, *(read_column(source, field="merge_schema") for source in additions))
    if additions:
        ensure_valid_columns(columns, field="merge_schema")
    return Evolution(columns)


class _Planner:
    def __init__(self, schema: SchemaVersion, change: Mapping[str, Any]) -> None:
        self._schema = schema
        self._change = change
        self._result = Evolution()
        self._edits: dict[int, dict[str, Any]] = {}
        self._added: dict[int | None, list[Column]] = {}

    def plan(self) -> Evolution:
        change = self._change
        for name, new_name in change.get("rename", {}).items():
            self._edit(self._field(name, "rename"), name=new_name)
        for name, text in change.get("change_type", {}).items():
            self._change_type(self._find(name, "change_type"), parse_type(text, field=f"change_type.{name}"))
        for name in change.get("parse_json", ()):
            self._parse_json(self._find(name, "parse_json"))
        for name in change.get("make_optional", ()):
            self._make_optional(self._find(name, "make_optional"))
        for name in change.get("make_required", ()):
            self._make_required(self._find(name, "make_required"))
        for index, source in enumerate(change.get("add", ())):
            self._add(read_column(source, field=f"add[{index}]"))
        for name in change.get("drop", ()):
            self._drop(self._field(name, "drop"))
        columns = self._result.columns = self._rebuild(self._schema.columns, None)
        ensure_valid_columns(columns)
        ensure_unreserved(
            [new for new in columns if all(new.name != old.name for old in self._schema.columns)]
        )
        return self._result

    def _find(self, name: str, field: str) -> Chain:
        if (chain := find_chain(self._schema.columns, name)) is None:
            raise unknown_column(self._schema.columns, name, field=field)
        if any(
            isinstance(parent.type, types.MapType) and parent.type.key is child
            for parent, child in pairwise(chain)
        ):
            raise InvalidInputError(f"{name} is a map's key, which cannot change.", field=field)
        return chain

    def _field(self, name: str, field: str) -> Chain:
        chain = self._find(name, field)
        if len(chain) > 1 and not isinstance(chain[-2].type, types.StructType):
            raise InvalidInputError(
                f"{name} is a part of a list or map, not a field of its own.", field=field
            )
        return chain

    def _edit(self, chain: Chain, **values: Any) -> None:
        self._edits.setdefault(chain[-1].id, {}).update(values)

    def _breaks(self, name: str, reason: str) -> None:
        self._result.breaking.append(Breakage(name, reason))

    def _change_type(self, chain: Chain, new: DataType) -> None:
        name = types.dotted(chain)
        old = chain[-1].type
        if str(old) == str(new):
            return
        if not is_promotion(old, new):
            if not is_convertible(old, new):
                hint = " Change its fields by their dotted paths." if types.is_nested(old) else ""
                raise InvalidInputError(
                    f"{name} cannot change from {old} to {new}.{hint}", field="change_type"
                )
            self._result.retyped[chain[-1].id] = new
            self._breaks(
                name, f"{old} to {new} is not a widening, so every value must be checked and rewritten"
            )
        self._edit(chain, type=new)

    def _parse_json(self, chain: Chain) -> None:
        name = types.dotted(chain)
        column = chain[-1]
        new = self._result.retyped.get(column.id, column.type)
        if new != types.VARIANT or column.type not in (types.STRING, types.VARIANT):
            raise InvalidInputError(
                f"{name} is {column.type}, and only a variant, or text that becomes one, can be parsed.",
                field="parse_json",
            )
        if column.id not in self._result.retyped:
            self._result.retyped[column.id] = new
            self._breaks(name, "its JSON text is parsed, so every value must be rewritten")
            self._edit(chain, type=new)
        self._result.parsed.add(column.id)

    def _make_optional(self, chain: Chain) -> None:
        name = types.dotted(chain)
        if any(f"{key}.".startswith(f"{name}.") for key in self._schema.primary_key):
            raise InvalidInputError(
                f"{name} is part of the primary key, which takes no nulls.", field="make_optional"
            )
        self._edit(chain, nullable=True)

    def _make_required(self, chain: Chain) -> None:
        name = types.dotted(chain)
        if "nullable" in self._edits.get(chain[-1].id, {}) and self._edits[chain[-1].id]["nullable"]:
            raise InvalidInputError(
                f"{name} cannot be made both optional and required.", field="make_required"
            )
        if chain[-1].nullable:
            self._result.required.add(chain[-1].id)
            self._breaks(name, "it becomes required, so existing rows must be checked for nulls")
            self._edit(chain, nullable=False)

    def _add(self, column: Column) -> None:
        if not column.nullable:
            self._result.added_required.append(column.name)
            self._breaks(column.name, "it is required, and existing rows have no value for it")
        parent_name, _, leaf = column.name.rpartition(".")
        parent = find_chain(self._schema.columns, parent_name) and self._find(parent_name, "add")
        if parent and not isinstance(parent[-1].type, types.StructType):
            raise InvalidInputError(
                f"{parent_name} is {parent[-1].type}, which takes no fields.", field="add"
            )
        self._added.setdefault(parent[-1].id if parent else None, []).append(
            replace(column, name=leaf) if parent else column
        )

    def _drop(self, chain: Chain) -> None:
        ids = {inner[-1].id for inner in types.walk(chain[-1:])}
        if ids & (self._edits.keys() | self._added.keys()):
            raise InvalidInputError(
                f"{types.dotted(chain)} cannot be both dropped and changed.", field="drop"
            )
        self._result.dropped |= ids
        self._breaks(types.dotted(chain), "it is dropped, and its values with it")

    def _rebuild(self, columns: Sequence[Column], parent_id: int | None) -> tuple[Column, ...]:
        rebuilt = []
        for column in columns:
            if column.id in self._result.dropped:
                continue
            if types.is_nested(column.type):
                if not (members := self._rebuild(types.children(column.type), column.id)):
                    raise InvalidInputError(
                        f"{column.name} would have no fields left: drop it whole.", field="drop"
                    )
                column = replace(column, type=types.with_children(column.type, members))
            rebuilt.append(replace(column, **self._edits.get(column.id, {})))
        return (*rebuilt, *self._added.get(parent_id, ()))


def describe_changes(before: Sequence[Column], after: Sequence[Column]) -> list[dict[str, str]]:
    """How two schemas of one table differ."""
    old = {chain[-1].id: chain for chain in types.walk(before)}
    new = {chain[-1].id: chain for chain in types.walk(after)}
    # A migrated column has a new id under its old name.
    gone = {types.dotted(chain): chain for field_id, chain in old.items() if field_id not in new}
    changes = []
    for field_id, chain in new.items():
        name = types.dotted(chain)
        column = chain[-1]
        if (earlier := old.get(field_id) or gone.pop(name, None)) is None:
            if len(chain) == 1 or chain[-2].id in old:
                changes.append({"change": "added", "column": name, "to": str(column.type)})
            continue
        if earlier[-1].name != column.name:
            changes.append({"change": "renamed", "column": name, "from": types.dotted(earlier), "to": name})
        if earlier[-1].type != column.type and not (types.is_nested(column.type) and field_id in old):
            changes.append(
                {"change": "retyped", "column": name, "from": str(earlier[-1].type), "to": str(column.type)}
            )
        if earlier[-1].nullable != column.nullable:
            changes.append(
                {"change": "made_optional" if column.nullable else "made_required", "column": name}
            )
    for name, chain in gone.items():
        if len(chain) == 1 or chain[-2].id in new:
            changes.append({"change": "dropped", "column": name, "from": str(chain[-1].type)})
    return changes
