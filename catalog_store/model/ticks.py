"""A `time` or a nanosecond timestamp as the count that stands for it: of microseconds, or of nanoseconds."""

import re
from datetime import UTC, datetime, time, timedelta

from catalog_store.model import types
from catalog_store.model.types import DataType

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PAST_MICROSECONDS = re.compile(r"(?<=\d[.,]\d{6})\d+", re.ASCII)


def from_iso(text: str, data_type: DataType) -> int:
    """Raise `ValueError` unless the type holds the ISO 8601 text exactly."""
    coarse, nanos = split_nanos(text.upper())
    if data_type != types.TIME:
        return of_moment(datetime.fromisoformat(coarse), nanos)
    if nanos:
        raise ValueError(text)
    return of_time(time.fromisoformat(coarse))


def split_nanos(text: str) -> tuple[str, int]:
    """Return the text up to its microseconds, and the nanoseconds that follow them."""
    found = _PAST_MICROSECONDS.search(text)
    digits = found[0].rstrip("0") if found else ""
    if len(digits) > 3:
        raise ValueError(text)
    return _PAST_MICROSECONDS.sub("", text, 1), int(digits.ljust(3, "0"))


def of_time(clock: time) -> int:
    if clock.tzinfo:
        raise ValueError(clock)
    return (datetime.combine(_EPOCH, clock, UTC) - _EPOCH) // timedelta(microseconds=1)


def of_moment(moment: datetime, nanos: int) -> int:
    """No zone means UTC."""
    count = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000 + nanos
    if abs(count) >= 2**63:
        raise ValueError(moment)
    return count
