"""A structured query, bound to a table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.filters import Filter
from catalog_store.model.names import ensure_name
from catalog_store.model.paths import ColumnPath, resolve_path
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import Column, DataType

AGGREGATES = ("$count", "$count_distinct", "$sum", "$avg", "$min", "$max")


@dataclass(frozen=True, slots=True)
class Output:
    """A column of the result. Only `{"$count": "*"}` has no path."""

    column: Column
    path: ColumnPath | None
    aggregate: str | None = None


@dataclass(frozen=True, slots=True)
class Ordering:
    output: Output
    descending: bool


@dataclass(frozen=True, slots=True)
class Query:
    filter: Filter
    outputs: tuple[Output, ...]
    # Whether rows collapse into groups. The outputs that are not aggregates are then the group's key.
    grouped: bool
    sort: tuple[Ordering, ...]
    limit: int | None
    offset: int

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(output.column for output in self.outputs)

    @property
    def counts_only(self) -> bool:
        return all(output.aggregate and output.path is None for output in self.outputs)


def bind_query(request: Mapping[str, Any], columns: Sequence[Column]) -> Query:
    """The request has passed the API's schema, so its fields have the right shapes."""
    grouped = bool(request.get("group_by") or request.get("aggregate"))
    if grouped and request.get("select"):
        raise InvalidInputError(
            "A grouped query returns its group_by and aggregate: leave out select.", field="select"
        )
    if grouped:
        outputs = [_key(columns, name, "group_by") for name in request.get("group_by") or ()]
        outputs += [
            _aggregate(columns, name, call) for name, call in (request.get("aggregate") or {}).items()
        ]
    elif request.get("select"):
        outputs = [_plain(resolve_path(columns, name, field="select")) for name in request["select"]]
    else:
        outputs = [_plain(ColumnPath((column,))) for column in columns]
    by_name = {output.column.name: output for output in outputs}
    if len(by_name) < len(outputs):
        field = "aggregate" if grouped else "select"
        raise InvalidInputError("Two columns of the result would have the same name.", field=field)
    return Query(
        filter=parse_filter(request.get("filter"), columns),
        outputs=tuple(outputs),
        grouped=grouped,
        sort=tuple(
            _ordering(text, by_name, None if grouped else columns) for text in request.get("sort") or ()
        ),
        limit=request.get("limit"),
        offset=request.get("offset") or 0,
    )


def _plain(path: ColumnPath) -> Output:
    return Output(
        Column(
            str(path), path.type, nullable=any(column.nullable for column in path.chain) or bool(path.keys)
        ),
        path,
    )


def _key(columns: Sequence[Column], name: str, field: str) -> Output:
    path = resolve_path(columns, name, field=field)
    if types.is_nested(path.type):
        raise InvalidInputError(f"{field} needs single values, and {name} is {path.type}.", field=field)
    return _plain(path)


def _ordering(text: str, outputs: Mapping[str, Output], columns: Sequence[Column] | None) -> Ordering:
    descending = text.startswith("-") and text not in outputs
    name = text[1:] if descending else text
    if columns is not None:
        return Ordering(_key(columns, name, "sort"), descending)
    if name not in outputs:
        raise InvalidInputError(
            f"A grouped query sorts by its own columns, and {name!r} is not one.", field="sort"
        )
    return Ordering(outputs[name], descending)


def _aggregate(columns: Sequence[Column], name: str, call: object) -> Output:
    field = f"aggregate.{name}"
    ensure_name(name, field="aggregate")
    function, argument = (
        next(iter(call.items())) if isinstance(call, dict) and len(call) == 1 else (None, None)
    )
    if function not in AGGREGATES or not isinstance(argument, str):
        raise InvalidInputError(
            f'An aggregate is one of {", ".join(AGGREGATES)} with a column, such as {{"$sum": "amount"}}.',
            field=field,
        )
    if function == "$count" and argument == "*":
        return Output(Column(name, types.INT64, nullable=False), None, function)
    path = resolve_path(columns, argument, field=field)
    if (result := _result_type(function, path.type)) is None:
        raise InvalidInputError(f"{function} cannot take {argument}, which is {path.type}.", field=field)
    return Output(Column(name, result, nullable=not function.startswith("$count")), path, function)


def _result_type(function: str, source: DataType) -> DataType | None:
    if function == "$count":
        return types.INT64
    if types.is_nested(source):
        return None
    if function == "$count_distinct":
        return types.INT64
    if source == types.VARIANT:
        # Only its numbers take part.
        return types.FLOAT64
    if function in ("$min", "$max"):
        return source
    if isinstance(source, types.DecimalType):
        # An average gains up to four decimal places, as far as the whole part leaves room.
        extra = min(4, MAX_DECIMAL_PRECISION - source.precision) if function == "$avg" else 0
        return types.DecimalType(MAX_DECIMAL_PRECISION, source.scale + extra)
    if not types.is_numeric(source):
        return None
    return types.INT64 if function == "$sum" and source in types.INTEGERS else types.FLOAT64
