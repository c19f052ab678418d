"""Spark SQL, read and written back with its meaning unchanged.

sqlglot's own Spark dialect translates: it swaps functions for near equals, and makes each cast lenient.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.generator import Generator
from sqlglot.generators.spark import SparkGenerator
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import TokenType

# Those with a syntax of their own. Any other call stays a name and its arguments.
_SPECIAL_CALLS = ("CAST", "TRY_CAST", "SUBSTRING", "TRIM", "OVERLAY")
_NUMBER_SUFFIXES = ("L", "S", "Y", "D", "F", "BD")
_FREE_STEPS = 10_000
_STEPS_PER_TOKEN = 20


class TypedLiteral(exp.Cast):
    """Such as `DATE '2026-01-01'`."""


class _Parser(SparkParser):
    STRICT_CAST = True
    ADD_JOIN_ON_TRUE = False
    JOINS_HAVE_EQUAL_PRECEDENCE = False
    FUNCTIONS: ClassVar[dict[str, Callable[..., Any]]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Callable[..., Any]]] = {
        **{name: SparkParser.FUNCTION_PARSERS[name] for name in _SPECIAL_CALLS},
        "EXTRACT": lambda self: self._parse_field_of_time(),
        "POSITION": lambda self: self._parse_position(),
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Callable[..., Any]]] = {
        "CASE": SparkParser.NO_PAREN_FUNCTION_PARSERS["CASE"]
    }
    NO_PAREN_FUNCTIONS: ClassVar[dict[TokenType, Any]] = {
        TokenType.CURRENT_DATE: exp.CurrentDate,
        TokenType.CURRENT_TIMESTAMP: exp.CurrentTimestamp,
    }
    TYPE_LITERAL_PARSERS: ClassVar[dict[exp.DType, Callable[..., Any]]] = dict.fromkeys(
        (exp.DType.DATE, exp.DType.TIMESTAMPTZ, exp.DType.TIMESTAMPNTZ, exp.DType.TIMESTAMPLTZ),
        lambda self, text, data_type: self.expression(TypedLiteral(this=text, to=data_type)),
    )
    PLACEHOLDER_PARSERS: ClassVar[dict[TokenType, Callable[..., Any]]] = {
        **SparkParser.PLACEHOLDER_PARSERS,
        TokenType.COLON: lambda self: self._parse_named_parameter(),
    }
    # Or `GROUP BY window(…)` would end before it began.
    QUERY_MODIFIER_TOKENS: ClassVar[Any] = SparkParser.QUERY_MODIFIER_TOKENS - {TokenType.WINDOW}
    _steps = 0

    def _advance(self, times: int = 1) -> None:
        # It backtracks, and a few dozen joins with no ON would take it years.
        self._steps += 1
        if self._steps > _FREE_STEPS + _STEPS_PER_TOKEN * len(self._tokens):
            raise RecursionError
        super()._advance(times)

    def build_cast(self, strict: bool, **kwargs: Any) -> exp.Expr:
        """The tokenizer has turned `1L` into a cast."""
        if (suffix := self._prev.text.upper()) in _NUMBER_SUFFIXES and kwargs["this"].is_number:
            return exp.Literal(this=f"{kwargs['this'].name}{suffix}", is_string=False)
        return super().build_cast(strict, **kwargs)

    def _parse_interval(self, *args: Any, **kwargs: Any) -> Any:
        """`1 DAY 2 HOURS` is read as a sum, which must stay whole after a minus."""
        start = self._index
        interval = super()._parse_interval(*args, **kwargs)
        if not isinstance(interval, exp.Add):
            return interval
        pluses = sum(token.token_type == TokenType.PLUS for token in self._tokens[start : self._index])
        if 0 < pluses < len(list(interval.find_all(exp.Add))):
            self.raise_error("Put the interval in brackets")
        return interval if pluses else exp.Paren(this=interval)

    def _parse_join(self, *args: Any, **kwargs: Any) -> exp.Join | None:
        is_comma = self._match(TokenType.COMMA, advance=False)
        join = super()._parse_join(*args, **kwargs)
        if join and not is_comma and not (join.kind or join.side or join.method):
            # Or one with no ON would be written as a comma.
            join.set("kind", "INNER")
        return join

    def _parse_pipe_syntax_query(self, query: exp.Query) -> None:
        """sqlglot would merge its steps into one `SELECT`, in another order."""
        self.raise_error("Pipe syntax is not allowed")

    def _parse_named_parameter(self) -> exp.Placeholder | None:
        """Its name may be a keyword, as in `:from`."""
        name = self._curr
        if (
            not name
            or name.start != self._prev.end + 1
            or name.token_type in (TokenType.STRING, TokenType.NUMBER)
        ):
            return None
        self._advance()
        return self.expression(exp.Placeholder(this=name.text))

    def _parse_bracket(self, this: exp.Expr | None = None) -> exp.Expr | None:
        """sqlglot would take `array(…)[i]` for `ARRAY[i]`."""
        is_array = isinstance(this, exp.Anonymous) and this.name.upper() == "ARRAY"
        if is_array and self._match(TokenType.L_BRACKET, advance=False):
            this = exp.Paren(this=this)
        return super()._parse_bracket(this)

    def _warn_unsupported(self) -> None:
        """It would log the user's text. The guard refuses such a statement."""

    def _parse_field_of_time(self) -> exp.Extract:
        field = self._parse_var_or_string()
        if not self._match(TokenType.FROM):
            self.raise_error("Expected FROM")
        return self.expression(exp.Extract(this=field, expression=self._parse_bitwise()))

    def _parse_position(self, haystack_first: bool = False) -> Any:
        arguments = self._parse_csv(self._parse_bitwise)
        if self._match(TokenType.IN):
            arguments += self._parse_csv(self._parse_bitwise)
        return self.expression(exp.Anonymous(this="position", expressions=arguments))


class _Generator(Generator):
    TYPE_MAPPING = SparkGenerator.TYPE_MAPPING | {exp.DType.TIME: "TIME"}
    STRUCT_DELIMITER = ("<", ">")
    SUPPORTS_GROUPING_SETS_AS_SUFFIX = True
    WRAP_DERIVED_VALUES = False
    TRANSFORMS: ClassVar[dict[Any, Callable[..., str]]] = {
        **Generator.TRANSFORMS,
        exp.CurrentDate: lambda *_: "CURRENT_DATE",
        exp.CurrentTimestamp: lambda *_: "CURRENT_TIMESTAMP",
        TypedLiteral: lambda self, node: f"{self.sql(node, 'to')} {self.sql(node, 'this')}",
        exp.IntDiv: lambda self, node: self.binary(node, "DIV"),
        exp.NullSafeEQ: lambda self, node: self.binary(node, "<=>"),
        exp.RegexpLike: lambda self, node: self.binary(node, "RLIKE"),
        exp.TryCast: lambda self, node: self.cast_sql(node, safe_prefix="TRY_"),
    }

    def trim_sql(self, expression: exp.Trim) -> str:
        side = self.sql(expression, "position")
        characters = self.sql(expression, "expression")
        if not side and not characters:
            return self.func("TRIM", expression.this)
        return f"TRIM({side or 'BOTH'} {characters} FROM {self.sql(expression, 'this')})"

    def datatype_sql(self, expression: exp.DataType) -> str:
        if expression.is_type("varchar", "char", "text") and not expression.expressions:
            return "STRING"
        return super().datatype_sql(expression)


class ExactSpark(Spark):
    class Tokenizer(Spark.Tokenizer):
        # Since Spark 4.1 a doubled quote is one quote, and no longer the seam between two texts.
        STRING_ESCAPES: ClassVar[list[str]] = ["\\", "'", '"']

    Parser = _Parser
    Generator = _Generator  # type: ignore[assignment]
    # Or a division is wrapped to give null, where Spark's fails.
    SAFE_DIVISION = False
