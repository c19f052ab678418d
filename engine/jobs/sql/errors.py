"""Tells a query's author what Spark found wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from catalog_store.sql.job_kinds import QueryTexts
from catalog_store.sql.model.guard import refusal
from catalog_store.sql.model.positions import locate
from engine.spark import failures

# The classes of SQLSTATE that blame a query: what is not supported, cardinality, data, syntax, size, and raise_error.
_OF_THE_QUERY = re.compile(r"(.*?)\.? SQLSTATE: (?:0A|2[12]|42|54|P0)", re.DOTALL)
_CONDITION = re.compile(r"\s*\[[A-Z_.0-9]+\] ")
# Its advice on settings is of no use to a tenant.
_SETTING = re.compile(r"(?<=\.) [^.]*[\"`']spark\.sql\..*", re.DOTALL)
# Some messages go on to quote the plan, which has a restriction's columns, values and key: from the line that starts
# a plan, an attribute with its number, or a long run of hexadecimal digits.
_INTERNALS = re.compile(r"(\n|\S*#[0-9]|[0-9A-F]{32}).*", re.DOTALL)
_PLAN = re.compile(r":\n.*#[0-9].*", re.DOTALL)
_LONGEST = 600
_FAULTS = ("NullPointerException", "ClassCastException", "InterruptedException", "Error")
_LIBRARIES = (
    "java.",
    "jdk.",
    "sun.",
    "scala.",
    "org.apache.commons.",
    "com.fasterxml.",
    "org.apache.spark.Spark",
)
_EXPRESSIONS = tuple(
    f"org.apache.spark.{one}." for one in ("sql.catalyst", "sql.errors", "sql.types", "unsafe", "types")
)
_MOST_FRAMES = 30


@contextmanager
def blaming_the_query(parameters: QueryTexts, *, is_restricted: bool = False) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (reason := _reason(error)) is None:
            raise
        if is_restricted:
            reason = _INTERNALS.sub("", reason)
        reason = _SETTING.sub("", _PLAN.sub("", reason))[:_LONGEST].rstrip(". ")
        raise refusal(f"{reason}.", *_position(error, parameters)) from None


def _reason(error: Exception) -> str | None:
    """None unless the query is to blame. A message may quote any text, so only a class can tell of a full heap."""
    chain = failures.causes(error)
    if not chain or any(kind.endswith("OutOfMemoryError") for kind, _ in chain):
        return None
    for _, message in reversed(chain):
        if _CONDITION.match(message) and (found := _OF_THE_QUERY.match(message)):
            return _CONDITION.sub("", found[1], 1)
    kind, message = chain[-1]
    if kind.endswith(_FAULTS) or "[INTERNAL_ERROR" in message[:20] or not _is_from_an_expression(error):
        return None
    if kind.startswith("java.util.") and "Format" in kind:
        return f"A format does not fit its values: {message}"
    return _CONDITION.sub("", re.split(r" SQLSTATE:|;\n|\n", message)[0], 1) or "A value is out of range"


def _is_from_an_expression(error: Any) -> bool:
    """Many functions pass on Java's own errors, which only their place tells from those of a file's reader."""
    cause = getattr(error, "_origin", None) or error.java_exception
    while (inner := cause.getCause()) is not None:
        cause = inner
    places = (frame.getClassName() for frame in islice(cause.getStackTrace(), _MOST_FRAMES))
    return next((place for place in places if not place.startswith(_LIBRARIES)), "").startswith(_EXPRESSIONS)


def _position(error: Any, parameters: QueryTexts) -> tuple[int | None, int | None]:
    origin = getattr(error, "_origin", None) or error.java_exception
    contexts: Any = origin.getQueryContext() if "getQueryContext" in dir(origin) else ()
    if not len(contexts) or contexts[0].contextType().name() != "SQL":
        return None, None
    return locate(parameters["text"], parameters["sql"], contexts[0].startIndex())
