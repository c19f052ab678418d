"""Tells a query's author what Spark found wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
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
_LONGEST = 600


@contextmanager
def blaming_the_query(parameters: QueryTexts, *, is_restricted: bool = False) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        chain = failures.causes(error)
        if not chain or failures.is_out_of_memory(error):
            raise
        for kind, message in reversed(chain):
            if kind.startswith("java.util.") and "Format" in kind:
                raise refusal(f"A format does not fit its values: {message[:_LONGEST]}.") from None
            if _CONDITION.match(message) and (found := _OF_THE_QUERY.match(message)):
                reason = _SETTING.sub("", _CONDITION.sub("", found[1], 1))
                if is_restricted:
                    reason = _INTERNALS.sub("", reason)
                reason = reason[:_LONGEST].rstrip(". ")
                raise refusal(f"{reason}.", *_position(error, parameters)) from None
        raise


def _position(error: Any, parameters: QueryTexts) -> tuple[int | None, int | None]:
    origin = getattr(error, "_origin", None) or error.java_exception
    contexts: Any = origin.getQueryContext() if "getQueryContext" in dir(origin) else ()
    if not len(contexts) or contexts[0].contextType().name() != "SQL":
        return None, None
    return locate(parameters["text"], parameters["sql"], contexts[0].startIndex())
