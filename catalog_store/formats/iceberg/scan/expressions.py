"""Reads the filter of a REST scan request, in the spec's old and new forms."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from catalog_store.formats.iceberg.scan.bounds import TransformedPath
from catalog_store.formats.iceberg.scan.predicates import Predicate, widest_filter
from catalog_store.formats.iceberg.schemas import read_transform, write_transform
from catalog_store.formats.iceberg.shapes import Json, ensure, required, required_id
from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filters import EVERYTHING, NOTHING, And, Filter, Or
from catalog_store.model.partitioning import IDENTITY
from catalog_store.model.paths import ColumnPath, unknown_column
from catalog_store.model.types import Column

Expression: TypeAlias = Json | bool

# `and` and `or` take two operands, so clients nest far deeper than people do. orjson writes 255 levels.
MAX_DEPTH = 200

_UNARY = ("is-null", "not-null", "is-nan", "not-nan")
_SETS = ("in", "not-in")
_MIRRORED = {"lt": "gt", "lt-eq": "gt-eq", "gt": "lt", "gt-eq": "lt-eq", "eq": "eq", "not-eq": "not-eq"}
_COMPARISONS = (*_MIRRORED, "starts-with", "not-starts-with")


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError(message, field="filter")


class ColumnNames:
    """Finds a column at any depth by its id or its dotted name."""

    def __init__(self, columns: Sequence[Column], *, case_sensitive: bool) -> None:
        self._columns = columns
        self._fold = str if case_sensitive else str.lower
        self._by_id = {chain[-1].id: chain for chain in types.walk(columns)}
        # Iceberg lets a name leave out the `element` or `value` that stands before a struct's field.
        self._by_name = {self._fold(_short_name(chain)): chain for chain in self._by_id.values()}
        self._by_name |= {self._fold(types.dotted(chain)): chain for chain in self._by_id.values()}

    def named(self, name: str, *, field: str) -> tuple[Column, ...]:
        if chain := self._by_name.get(self._fold(name)):
            return chain
        raise unknown_column(self._columns, name, field=field)

    def numbered(self, column_id: int) -> tuple[Column, ...]:
        if chain := self._by_id.get(column_id):
            return chain
        raise _invalid(f"The table has no column with the id {column_id}.")


def _short_name(chain: tuple[Column, ...]) -> str:
    inner = pairwise(chain[:-1])
    kept = [c for parent, c in inner if isinstance(parent.type, types.StructType) or c.name == "key"]
    return types.dotted((chain[0], *kept, chain[-1]) if len(chain) > 1 else chain)


class ExpressionReader:
    def __init__(self, names: ColumnNames) -> None:
        self._names = names
        self._predicates = 0
        self._values = 0

    def read(self, node: Any, *, negated: bool = False, depth: int = 1) -> tuple[Filter, Expression]:
        """A filter that matches at least the expression's rows, and the expression in the old form.

        The old form is the one that both Java and PyIceberg read.
        """
        self._predicates += 1
        if depth > MAX_DEPTH:
            raise _invalid(f"A filter nests at most {MAX_DEPTH} deep.")
        if self._predicates > 2 * limits.MAX_FILTER_CONDITIONS:
            raise _invalid(f"A filter has at most {limits.MAX_FILTER_CONDITIONS:,} conditions.")
        if isinstance(node, bool):
            return EVERYTHING if node != negated else NOTHING, node
        if not isinstance(node, dict):
            raise _invalid("A filter is an object, true or false.")
        kind = required(node, "type", str).lower()
        if kind in ("true", "false", "literal"):
            truth = required(node, "value", bool) if kind == "literal" else kind == "true"
            return self.read(truth, negated=negated)
        if kind == "not":
            child, written = self.read(node.get("child"), negated=not negated, depth=depth + 1)
            return child, {"type": kind, "child": written}
        if kind in ("and", "or"):
            left, written_left = self.read(node.get("left"), negated=negated, depth=depth + 1)
            right, written_right = self.read(node.get("right"), negated=negated, depth=depth + 1)
            combine = And if (kind == "and") != negated else Or
            return combine((left, right)), {"type": kind, "left": written_left, "right": written_right}
        predicate = self._read_predicate(kind, node)
        return widest_filter(predicate, negated=negated), _write(predicate, negated=negated)

    def _read_predicate(self, kind: str, node: Json) -> Predicate:
        if kind in _UNARY or kind in _SETS:
            path = self._read_term(node.get("term", node.get("child")))
            return Predicate(kind, path, self._read_values(node.get("values")) if kind in _SETS else ())
        if kind not in _COMPARISONS:
            raise _invalid(f"{kind[:100]!r} is not a type of filter.")
        if "term" in node:
            return Predicate(kind, self._read_term(node["term"]), (_read_literal(node.get("value")),))
        term = node.get("left")
        literal = node.get("right")
        # In the new form a bare string is a literal, and a literal may come first.
        if _is_literal(term):
            if kind not in _MIRRORED or _is_literal(literal):
                raise _invalid(f"{kind} needs a reference to a column on its left.")
            kind, term, literal = _MIRRORED[kind], literal, term
        return Predicate(kind, self._read_term(term), (_read_literal(literal),))

    def _read_values(self, values: Any) -> tuple[Any, ...]:
        if isinstance(values, dict) and values.get("type") == "literals":
            values = values.get("values")
        if not isinstance(values, list):
            raise _invalid("values must be a list.")
        self._values += len(values)
        if self._values > limits.MAX_FILTER_VALUES:
            raise _invalid(f"A filter lists at most {limits.MAX_FILTER_VALUES:,} values.")
        return tuple(map(_read_literal, values))

    def _read_term(self, term: Any) -> ColumnPath:
        if not isinstance(term, dict) or term.get("type") not in ("transform", "apply"):
            return ColumnPath(self._read_reference(term))
        if term["type"] == "transform":
            transform = read_transform(required(term, "transform", str))
            source = term.get("term")
        else:
            text, source = _read_application(term)
            transform = read_transform(text)
        chain = self._read_reference(source)
        if not transform.accepts(chain[-1].type):
            raise _invalid(f"{transform.name} cannot take {types.dotted(chain)}, which is {chain[-1].type}.")
        return ColumnPath(chain) if transform == IDENTITY else TransformedPath(chain, transform=transform)

    def _read_reference(self, term: Any) -> tuple[Column, ...]:
        if isinstance(term, str):
            return self._names.named(term, field="filter")
        if not isinstance(term, dict) or term.get("type") != "reference":
            raise _invalid("A condition needs a reference to a column, or a transform of one.")
        if "id" in term:
            return self._names.numbered(required_id(term, "id"))
        return self._names.named(required(term, "name" if "name" in term else "term", str), field="filter")


def _read_application(term: Json) -> tuple[str, Any]:
    """The transform that a function call stands for, as a partition spec spells it, and its column."""
    function = term.get("function")
    arguments = required(term, "arguments", list)
    if isinstance(function, dict) and function.get("catalog") in (None, "iceberg_functions"):
        function = function.get("identifier")
    if isinstance(function, list) and len(function) == 1:
        function = function[0]
    if not isinstance(function, str) or len(arguments) not in (1, 2):
        raise _invalid("A filter can apply only Iceberg's partition transforms.")
    return function if len(arguments) == 1 else f"{function}[{_read_literal(arguments[0])}]", arguments[-1]


def _is_literal(node: Any) -> bool:
    return not isinstance(node, dict) or node.get("type") == "literal"


def _read_literal(node: Any) -> Any:
    value = node.get("value") if isinstance(node, dict) and _is_literal(node) else node
    if value is None or isinstance(value, dict | list):
        raise _invalid("A column can be compared only with a single value that is not null.")
    return ensure(value, int, "filter") if type(value) is int else value


def _write(predicate: Predicate, *, negated: bool) -> Json:
    path = predicate.path
    if path.type in types.FLOATS and any(isinstance(literal, str) for literal in predicate.literals):
        # Java sends "Infinity" but cannot read it back, so the condition becomes one that lets every row by.
        # A plain `true` would say that no row needs checking.
        either = [_write(Predicate(kind, path, ()), negated=False) for kind in ("is-null", "not-null")]
        return {"type": "and" if negated else "or", "left": either[0], "right": either[1]}
    written: Json = {"type": predicate.kind, "term": str(path)}
    if isinstance(path, TransformedPath):
        written["term"] = {
            "type": "transform",
            "transform": write_transform(path.transform),
            "term": str(path),
        }
    if predicate.kind in _SETS:
        written["values"] = list(predicate.literals)
    elif predicate.literals:
        written["value"] = predicate.literals[0]
    return written
