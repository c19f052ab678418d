"""The first of the two checks: a text must be one query, made only of listed constructs and functions."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError

from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.limits import MAX_SQL_DEPTH, MAX_SQL_LENGTH
from catalog_store.sql.model.dialect import ExactSpark, TypedLiteral
from catalog_store.sql.model.functions import FUNCTIONS, TABLE_FUNCTIONS, TYPE_ARGUMENTS, is_plain_type

_DIALECT = ExactSpark()
_CLAUSES = "with_ order limit offset"
# Each kind of node, with the parts that it may have. None allows all: those are then nodes, or only flags.
_ALLOWED: dict[type[exp.Expr], str | None] = {
    exp.Select: f"expressions distinct from_ joins laterals where group having windows {_CLAUSES}",
    **dict.fromkeys((exp.Union, exp.Intersect, exp.Except), f"this expression distinct {_CLAUSES}"),
    exp.Subquery: f"this alias joins pivots {_CLAUSES}",
    exp.Table: "this db catalog alias joins version pivots",
    exp.With: "expressions",
    exp.CTE: "this alias",
    exp.Join: "this on using side kind method",
    exp.Lateral: "this view outer alias",
    exp.Group: "expressions grouping_sets cube rollup all grouping_sets_as_group_by_element",
    exp.Distinct: "expressions",
    exp.Limit: "expression",
    exp.Star: "except_",
    exp.Version: "this expression kind",
    exp.Placeholder: "this",
    exp.Cast: "this to",
    TypedLiteral: "this to",
    exp.TryCast: "this to safe requires_string",
    **dict.fromkeys(
        (
            *(exp.From, exp.Where, exp.Having, exp.Order, exp.Ordered, exp.Offset, exp.Values, exp.Tuple),
            *(exp.TableAlias, exp.Alias, exp.Aliases, exp.Cube, exp.Rollup, exp.GroupingSets),
            *(exp.Pivot, exp.PivotAlias, exp.Window, exp.WindowSpec, exp.Filter, exp.WithinGroup),
            *(exp.IgnoreNulls, exp.RespectNulls, exp.Lambda, exp.Anonymous, exp.Paren),
            *(exp.Column, exp.Identifier, exp.Dot, exp.Bracket, exp.Var),
            *(
                exp.Literal,
                exp.RawString,
                exp.HexString,
                exp.Boolean,
                exp.Null,
                exp.Interval,
                exp.IntervalSpan,
            ),
            *(exp.DataType, exp.DataTypeParam, exp.ColumnDef, exp.CurrentDate, exp.CurrentTimestamp),
            *(exp.And, exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is),
            *(exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between, exp.Exists, exp.Case, exp.If),
            *(exp.Like, exp.ILike, exp.RegexpLike, exp.Escape, exp.Any, exp.All, exp.DPipe, exp.Concat),
            *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Pos),
            *(exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseNot),
            *(exp.BitwiseLeftShift, exp.BitwiseRightShift),
            *(exp.Extract, exp.Substring, exp.Trim, exp.Overlay),
        )
    ),
}
_PARTS = {kind: parts and frozenset(parts.split()) for kind, parts in _ALLOWED.items()}
# To Spark these two are syntax, and not functions.
_CALLS = FUNCTIONS | {"timestampadd", "timestampdiff"}
_MOST_QUOTED = 60
_ANYTHING = re.compile(r".*", re.DOTALL)
_NUMBER = re.compile(r"-?[0-9.]+([eE][+-]?[0-9]+)?[A-Za-z]{0,2}")
_KEYWORDS = re.compile(r"[\w ]*")
_WORD = re.compile(r"\w*")


def parse_query(text: str) -> exp.Query:
    if len(text) > MAX_SQL_LENGTH:
        raise TooLargeError(f"A query may have {MAX_SQL_LENGTH:,} characters.", field="sql")
    try:
        statements = [one for one in _DIALECT.parse(text) if one and not isinstance(one, exp.Semicolon)]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise _too_deep() from None
        found = next(iter(error.errors), {})
        near = found.get("highlight") or ""
        column = max(1, (found.get("col") or 1) - len(near) + 1)
        raise refusal(
            f"The query cannot be read at {near[:_MOST_QUOTED]!r}.", found.get("line"), column
        ) from None
    except TokenError:
        raise refusal("The query has a quote or a comment that does not end.") from None
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query):
        raise refusal("Give one query, which starts with SELECT or WITH. No other statement is allowed.")
    ensure_shallow(query)
    for node in query.walk():
        _check(node)
    return query


def generate(query: exp.Expr) -> str:
    try:
        return _DIALECT.generate(query, comments=False, normalize_functions=False)
    except RecursionError:
        raise _too_deep() from None


def ensure_shallow(query: exp.Expr) -> None:
    level = [query]
    for _ in range(MAX_SQL_DEPTH):
        level = [child for node in level for child in node.iter_expressions()]
    if level:
        raise _too_deep()


def refusal(message: str, line: int | None = None, column: int | None = None) -> InvalidInputError:
    if line is None:
        return InvalidInputError(message, field="sql")
    return InvalidInputError(
        f"Line {line}, column {column}: {message}", field="sql", line=line, column=column
    )


def refusal_at(node: exp.Expr, message: str) -> InvalidInputError:
    return refusal(message, *position_of(node))


def position_of(node: exp.Expr) -> tuple[int | None, int | None]:
    """Return the line and the column of a node's first name or value."""
    known = (one.meta for one in node.walk() if "start" in one.meta)
    if (first := min(known, key=lambda meta: meta["start"], default=None)) is None:
        return None, None
    # The tokenizer notes where a word ends.
    return first["line"], max(1, first["col"] - (first["end"] - first["start"]))


def did_you_mean(name: str, known: Collection[str]) -> str:
    by_folded = {one.casefold(): one for one in known}
    return "".join(
        f" Did you mean {by_folded[one]}?" for one in get_close_matches(name[:300].casefold(), by_folded, 1)
    )


def _check(node: exp.Expr) -> None:
    if type(node) not in _PARTS:
        raise refusal_at(node, f"This is not allowed in a query: {generate(node)[:_MOST_QUOTED].strip()}")
    if (parts := _PARTS[type(node)]) and (extra := next(_extra_parts(node, parts), None)):
        raise refusal_at(node, f"A query may not have {extra.rstrip('_').replace('_', ' ')} here.")
    if not all(_plain_text_of(node).fullmatch(part) for part in node.args.values() if isinstance(part, str)):
        raise refusal_at(node, f"This must be a plain word: {generate(node)[:_MOST_QUOTED].strip()}")
    if isinstance(node, exp.Anonymous):
        _check_call(node)
    elif isinstance(node, exp.Limit) and isinstance(node.expression, exp.Var):
        raise refusal(
            "LIMIT takes a number. For all rows, leave it out and ask for another format than JSON."
        )
    elif isinstance(node, exp.Placeholder) and not node.this:
        raise refusal("A parameter needs a name, as in :since.")


def _plain_text_of(node: exp.Expr) -> re.Pattern[str]:
    """Return what the node's own text may be. The generator escapes only texts and quoted names."""
    if (
        node.is_string
        or isinstance(node, exp.RawString)
        or (isinstance(node, exp.Identifier) and node.quoted)
    ):
        return _ANYTHING
    if isinstance(node, exp.Literal):
        return _NUMBER
    return _KEYWORDS if isinstance(node, exp.WindowSpec | exp.Version | exp.Anonymous) else _WORD


def _extra_parts(node: exp.Expr, allowed: Collection[str]) -> Iterator[str]:
    return (name for name, value in node.args.items() if value and name not in allowed)


def _check_call(call: exp.Anonymous) -> None:
    name = call.name.lower()
    parent = call.parent
    known = TABLE_FUNCTIONS if isinstance(parent, exp.Table | exp.Lateral) else _CALLS
    is_qualified = (isinstance(parent, exp.Dot) and call.arg_key == "expression") or (
        isinstance(parent, exp.Table) and parent.db
    )
    if name not in known or is_qualified:
        raise refusal_at(
            call, f"There is no function {call.name[:_MOST_QUOTED]} here.{did_you_mean(name, known)}"
        )
    if name in TYPE_ARGUMENTS:
        for given in call.expressions[TYPE_ARGUMENTS[name] :][:1]:
            if not given.is_string or not is_plain_type(given.name):
                raise refusal_at(call, f"{name} needs its type as plain text, such as 'id INT, name STRING'.")


def _too_deep() -> TooLargeError:
    return TooLargeError("The query is nested too deeply, or has too long a chain of operators.", field="sql")
