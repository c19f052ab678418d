"""Cells that stand where a number or a date is missing."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.rows.amounts import CURRENCY
from catalog_store.rows.arrays import null_where
from catalog_store.rows.problems import Choice

NOT_AVAILABLE = "NA"
# With a spreadsheet's #N/A in German, Spanish and Dutch.
NULLS = (NOT_AVAILABLE, "n/a", "N/A", "#N/A", "#NV", "#N/D", "#N/B", "NULL", "Null", "null")
# A formula's error, or the hashes of a column that was too narrow.
SPREADSHEET_ERROR = r"^(?:#¡?¿?[\p{Lu}/0_]+[!?]|#{3,}|(?:Err|Fehler):\d{3})$"
_DASH = rf"(?:{CURRENCY} *)?[-–—]+(?: *{CURRENCY})?"
# Day zero, as a workbook has it, as Excel shows it in three settings, and as MySQL does.
_ZERO_DATE = r"00:00:00|(?:1/0/1900|00[./]01[./]1900|0000-00-00)(?: 0?0:00(?::00)?)?"
_PLACEHOLDER = rf"(?i)^(?:{_DASH}|{_ZERO_DATE}|[?.]|\\N|n\.? ?a\.?|k\. ?a\.|none|nil|tbd|unknown|missing)$"


def without(texts: pa.Array, markers: Sequence[str]) -> pa.Array:
    if not markers:
        return texts
    return null_where(pc.is_in(texts, pa.array(markers, pa.string())), texts)


def are_stand_ins(texts: pa.Array) -> pa.Array:
    """Return which cells probably mean that there is no value, though only the user can say so."""
    return pc.match_substring_regex(texts, f"{SPREADSHEET_ERROR}|{_PLACEHOLDER}")


def null_choice(text: str) -> Choice:
    return Choice(option="null", value=text, example="null")
