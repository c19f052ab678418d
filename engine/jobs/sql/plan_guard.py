"""The second of the two checks: Spark's own reading of the SQL, before analysis evaluates any of it.

It walks every field of every node, since `toJSON` and `expressions` each leave some out.
"""

from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from py4j.java_gateway import JavaObject

from catalog_store.model.errors import InvalidInputError
from catalog_store.sql.model.functions import FUNCTIONS, TABLE_FUNCTIONS, TYPE_ARGUMENTS, is_plain_type
from engine.spark.scala import members

_CATALYST = "org.apache.spark.sql.catalyst."


def _named(package: str, names: str) -> set[str]:
    return {f"{_CATALYST}{package}.{name}" for name in names.split()}


PLANS = frozenset(
    _named(
        "plans.logical",
        """Project Filter Aggregate Sort GlobalLimit LocalLimit Offset Distinct Join LateralJoin Union Intersect Except
        SubqueryAlias UnresolvedWith WithWindowDefinition Generate Pivot Unpivot OneRowRelation LocalRelation""",
    )
    | _named(
        "analysis",
        """UnresolvedRelation UnresolvedHaving UnresolvedInlineTable ResolvedInlineTable UnresolvedTVFAliases
        UnresolvedSubqueryColumnAliases UnresolvedTableValuedFunction""",
    )
)
# Their fields are names and values alone.
_LEAVES = frozenset(
    _named("expressions", "Literal") | _named("analysis", "UnresolvedAttribute NamedParameter")
)
_EXPRESSIONS = frozenset(
    _named(
        "expressions",
        """Alias And Or Not EqualTo EqualNullSafe LessThan LessThanOrEqual GreaterThan GreaterThanOrEqual In
        InSubquery IsNull IsNotNull Like ILike RLike LikeAny LikeAll NotLikeAny NotLikeAll
        CaseWhen Coalesce Cast Concat Add Subtract Multiply Divide IntegralDivide Remainder
        UnaryMinus UnaryPositive BitwiseAnd BitwiseOr BitwiseXor BitwiseNot ShiftLeft ShiftRight Substring StringLocate
        StringTrim StringTrimLeft StringTrimRight Overlay CurrentDate CurrentTimestamp TimestampAdd TimestampDiff
        CreateNamedStruct NamePlaceholder$ LambdaFunction UnresolvedNamedLambdaVariable AttributeReference
        ScalarSubquery ListQuery Exists LateralSubquery Cube Rollup GroupingSets SortOrder WindowExpression
        UnresolvedWindowExpression WindowSpecDefinition SpecifiedWindowFrame UnspecifiedFrame$ UnboundedPreceding$
        UnboundedFollowing$ CurrentRow$ aggregate.AggregateExpression aggregate.First
        aggregate.Last aggregate.AnyValue""",
    )
    | _named(
        "analysis",
        """UnresolvedAlias MultiAlias UnresolvedStar UnresolvedStarExceptOrReplace UnresolvedExtractValue
        UnresolvedFunction UnresolvedGenerator UnresolvedOrdinal""",
    )
)
_TREE_NODE = f"{_CATALYST}trees.TreeNode"
_SCALA_KINDS = ("scala.collection.Iterable", "scala.Option", "scala.Product")


def parse_plan(jvm: Any, text: str) -> Any:
    """Not with the session's parser, which also knows Iceberg's and Delta's commands."""
    return _parser(jvm).parsePlan(text)


def check_plan(jvm: Any, plan: Any, relations: Collection[str]) -> list[str | None]:
    """Raise unless the plan has only listed nodes and functions, and reads only these relations.

    Return each source of rows: a relation or a `WITH` by its name, and a function that gives rows as None.
    """
    defined = set(relations)
    read: list[str | None] = []
    for kind, node in _nodes(jvm, plan):
        short = kind.rpartition(".")[2]
        if kind not in PLANS and kind not in _EXPRESSIONS and kind not in _LEAVES:
            raise _refusal(short.rstrip("$"))
        if short == "UnresolvedRelation":
            if not node.options().isEmpty() or node.isStreaming():
                raise _refusal("a table's options")
            read.append(_one_name(node.multipartIdentifier()))
        elif short == "UnresolvedWith":
            if node.allowRecursion():
                raise _refusal("recursion")
            defined |= {named._1().lower() for named in members(node.cteRelations())}
        elif short == "UnresolvedFunction":
            name = _one_name(node.nameParts())
            _check_call(name, node.arguments(), FUNCTIONS)
            if name in TABLE_FUNCTIONS:
                read.append(None)
        elif short == "UnresolvedGenerator":
            _check_call(node.name().unquotedString().lower(), node.children(), TABLE_FUNCTIONS)
            read.append(None)
        elif short == "UnresolvedTableValuedFunction":
            _check_call(_one_name(node.name()), node.functionArgs(), TABLE_FUNCTIONS)
            read.append(None)
    if unknown := {name for name in read if name is not None} - defined:
        raise _refusal(f"the table {min(unknown)}")
    return read


@cache
def _parser(jvm: Any) -> Any:
    """It has no state, and goes by the settings of the calling thread's session."""
    return jvm.org.apache.spark.sql.execution.SparkSqlParser()


def _nodes(jvm: Any, plan: Any) -> Iterator[tuple[str, Any]]:
    waiting = [plan]
    while waiting:
        value = waiting.pop()
        name = value.getClass().getName()
        kind = _kind_of(jvm, name)
        if kind == _TREE_NODE:
            yield name, value
        if kind is None or name in _LEAVES:
            continue
        if kind in (_TREE_NODE, "scala.Product"):
            inner = map(value.productElement, range(value.productArity()))
        else:
            inner = members(value)  # type: ignore[assignment]
        waiting += (member for member in inner if isinstance(member, JavaObject))


@cache
def _kind_of(jvm: Any, name: str) -> str | None:
    """Return how a class holds other values, or None if it holds none that Spark evaluates."""
    load = jvm.org.apache.spark.util.Utils.getSparkClassLoader().loadClass
    if name.startswith("[") or "$$Lambda" in name:
        return None
    return next(
        (kind for kind in (_TREE_NODE, *_SCALA_KINDS) if load(kind).isAssignableFrom(load(name))), None
    )


def _one_name(parts: Any) -> str:
    if parts.size() != 1:
        raise _refusal(f"the name {parts.mkString('.')}")
    return parts.head().lower()


def _check_call(name: str, arguments: Any, known: Collection[str]) -> None:
    if name not in known:
        raise _refusal(f"the function {name}")
    if name in TYPE_ARGUMENTS and arguments.size() > TYPE_ARGUMENTS[name]:
        given = list(members(arguments))[TYPE_ARGUMENTS[name]]
        if given.nodeName() != "Literal" or not is_plain_type(given.toString()):
            raise _refusal(f"such a type in {name}")


def _refusal(what: str) -> InvalidInputError:
    return InvalidInputError(f"A query may not use {what[:100]}.", field="sql")
