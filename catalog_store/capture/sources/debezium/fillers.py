"""Tells which values of a `before` Debezium may have made up.

Postgres logs only the replica identity of an old row. For any other column Debezium gives its default, or if it
has none and cannot be null, its type's zero.
"""

import re
from collections.abc import Container

from catalog_store.capture.sources.debezium.envelopes import Envelope

# As a text, a UUID, a time and a decimal spell it.
_ZERO = re.compile(r"(?:1970-01-01)?[0:.TZ-]*|AA==")


def may_be_filler(envelope: Envelope, name: str) -> bool:
    value = (envelope.sent_before or {}).get(name)
    if value is None or envelope.position.is_binlog:
        return False
    if name in envelope.readers and value == envelope.readers[name].default:
        return True
    return bool(_ZERO.fullmatch(value)) if isinstance(value, str) else value == 0


def shows_more_than(envelope: Envelope, names: Container[str]) -> bool:
    """Return whether `before` has a real value in some other column. Only plain values can be told from fillers."""
    return any(
        name not in names and isinstance(value, str | int) and not may_be_filler(envelope, name)
        for name, value in (envelope.sent_before or {}).items()
    )
