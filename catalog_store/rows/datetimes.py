"""Reads one date or time: ISO 8601, or any common spelling that has a single meaning."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from catalog_store.model import ticks, types
from catalog_store.model.types import DataType
from catalog_store.rows.problems import AmbiguousValueError, BadValueError, Choice

OUTSIDE_YEARS = "is outside the years 1 to 9999. Correct it."
TOO_PRECISE = "is more precise than a microsecond. Round it."
HAS_NANOSECONDS = "is more precise than a microsecond. Round it, or first declare the column as timestamp_ns."
HAS_TIME_OF_DAY = "has a time of day, which a date cannot hold. Remove it, or use a timestamp column."

OUTSIDE_NANO_YEARS = "is outside the years 1678 to 2261, which nanoseconds can count. Use a timestamp column."
_LONGEST = 100
_FLAGS = re.ASCII | re.IGNORECASE
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_CLOCK = re.compile(
    r"(?:T|,? +(?:at )?)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)"
    r" ?(?P<half>[ap]m)? ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>[0-5]\d))?)?$",
    _FLAGS,
)
_TERSE_ISO = re.compile(r"[\d-]{8,10}T(\d\d){1,3}(Z|[+-][\d:]{2,5})?", re.ASCII)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_CLEAR_DATES = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3,9})\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[ /-]+{_DAY}[ ,/-]+(?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_DAY}[ ./-]*(?P<month>[a-z]{{3,9}})[ .,/-]*(?P<year>\d{{4}})",
    )
]
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", _FLAGS)
_SHORT_YEAR = re.compile(r"\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\1\d\d|\d\d?([- ])[a-z]{3}\2\d\d", _FLAGS)

_SHORT_YEAR_FORMATS = (
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%m.%d.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    *("%d-%b-%y", "%d %b %y"),
)


def parse_moment(text: str, date_format: str | None) -> date | datetime:
    """A `date` if the text has no time of day, and a naive `datetime` if it has no zone."""
    spelled = _with_plain_spaces(text)
    try:
        if len(spelled) > _LONGEST:
            raise ValueError(spelled)
        if date_format and (moment := _by_format(spelled, date_format)):
            return moment
        if _TERSE_ISO.fullmatch(spelled):
            return datetime.fromisoformat(spelled)
        if clock := _CLOCK.search(spelled):
            return datetime.combine(_day(spelled[: clock.start()], date_format), _time(clock))
        return _day(spelled, date_format)
    except ValueError:
        if date_format:
            raise BadValueError(text, f"does not match date_format={date_format}. Correct either.") from None
        raise BadValueError(
            text,
            "is not a date or time. Write it as 2012-01-31 or 2012-01-31T09:30:00Z. Or pass date_format.",
        ) from None


def fit_moment(moment: date | datetime, data_type: DataType, text: str) -> date | datetime:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time.min)
    if data_type == types.DATE:
        if moment.time() != time.min:
            raise BadValueError(text, HAS_TIME_OF_DAY)
        return moment.date()
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise BadValueError(text, OUTSIDE_YEARS) from None
    return moment if data_type == types.TIMESTAMPTZ else moment.replace(tzinfo=None)


def parse_time_of_day(text: str) -> int:
    """Return microseconds since midnight."""
    spelled = _with_plain_spaces(text)
    with suppress(ValueError):
        if len(spelled) <= _LONGEST and (clock := _CLOCK.fullmatch(f" {spelled}")):
            return ticks.of_time(_time(clock))
    raise BadValueError(text, "is not a time of day. Write it as 09:30:00, with no date or zone.")


def parse_nanos(text: str, date_format: str | None) -> int:
    """Return nanoseconds since 1970."""
    try:
        coarse, nanos = ticks.split_nanos(text)
    except ValueError:
        raise BadValueError(text, "is more precise than a nanosecond. Round it.") from None
    moment = parse_moment(coarse, date_format)
    try:
        return ticks.of_moment(
            moment if isinstance(moment, datetime) else datetime.combine(moment, time.min), nanos
        )
    except ValueError:
        raise BadValueError(text, OUTSIDE_NANO_YEARS) from None


def _with_plain_spaces(text: str) -> str:
    return text.strip().replace("\u202f", " ").replace("\u00a0", " ")


def _by_format(spelled: str, date_format: str) -> date | datetime | None:
    with suppress(ValueError):
        moment = datetime.strptime(spelled, date_format)  # noqa: DTZ007 - the zone is the format's to give
        return moment if re.search("%[HIXcz]", date_format) else moment.date()
    return None


def _day(spelled: str, date_format: str | None) -> date:
    if date_format and (day := _by_format(spelled, date_format)):
        return day
    for pattern in _CLEAR_DATES:
        if match := pattern.fullmatch(spelled):
            return date(int(match["year"]), _month(match["month"]), int(match["day"]))
    if date_format:
        raise ValueError(spelled)
    if match := _YEAR_LAST.fullmatch(spelled):
        low, high = sorted((int(match[1]), int(match[3])))
        if 0 < low < high <= 12:
            mark = match[2]
            raise AmbiguousValueError(
                spelled,
                "could have the day or the month first. "
                f"Pass date_format=%d{mark}%m{mark}%Y or date_format=%m{mark}%d{mark}%Y.",
                choices=_format_choices(spelled, f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y"),
            )
        return date(int(match[4]), low, high)
    if _SHORT_YEAR.fullmatch(spelled) and (choices := _format_choices(spelled, *_SHORT_YEAR_FORMATS)):
        raise AmbiguousValueError(
            spelled, "has a two-digit year. Pass date_format to say how it is written.", choices=choices
        )
    raise ValueError(spelled)


def _format_choices(spelled: str, *date_formats: str) -> list[Choice]:
    return [
        Choice(option="date_format", value=date_format, example=day.isoformat())
        for date_format in date_formats
        if (day := _by_format(spelled, date_format))
    ]


def _month(spelled: str) -> int:
    if spelled.isdigit():
        return int(spelled)
    return [name.startswith(spelled.lower()) for name in _MONTHS].index(True) + 1


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    fraction = (clock["fraction"] or "").rstrip("0")
    if len(fraction) > 6:
        raise BadValueError(clock.string.strip(), TOO_PRECISE)
    zone = UTC if clock["utc"] else None
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(offset if clock["sign"] == "+" else -offset)
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), int(fraction.ljust(6, "0")), zone)
