"""Which queries give the same answer each time that they run on the same snapshots."""

import re
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from catalog_store.sql.model.functions import MAKE_TEXT, VOLATILE

# Spark reads these as dates and times, and gives a time alone today's date.
_MOVING_TIME = re.compile(r"\s*((now|today|tomorrow|yesterday)\b|T[0-9]|[0-9]{1,2}:)", re.IGNORECASE)
# Where no column has such a name, it calls a function.
_BARE_CLOCKS = ("current_date", "current_timestamp", "current_time", "localtimestamp")
_BARE_USERS = ("user", "current_user", "session_user")


def is_repeatable(query: exp.Query, parameters: Mapping[str, Any]) -> bool:
    values = (one for value in parameters.values() for one in (value if isinstance(value, list) else [value]))
    if any(isinstance(value, str) and _MOVING_TIME.match(value) for value in values):
        return False
    return not any(map(_varies, query.walk()))


def may_name_caller(query: exp.Query) -> bool:
    return any(name.name.lower() in _BARE_USERS for name in query.find_all(exp.Identifier))


def _varies(node: exp.Expr) -> bool:
    # Spark works a constant text out first, and it may come to 'now'.
    if _makes_text(node) and not node.find(exp.Column):
        return True
    if isinstance(node, exp.Anonymous):
        name = node.name.lower()
        return name in VOLATILE or (name == "unix_timestamp" and not node.expressions)
    if isinstance(node, exp.Identifier):
        return node.name.lower() in _BARE_CLOCKS
    if isinstance(node, exp.Literal | exp.RawString):
        return _MOVING_TIME.match(node.name) is not None
    return isinstance(node, exp.CurrentDate | exp.CurrentTimestamp)


def _makes_text(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in MAKE_TEXT
    return isinstance(node, exp.DPipe | exp.Concat | exp.Substring | exp.Trim | exp.Overlay)
