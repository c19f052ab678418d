"""Reads the signs that a spreadsheet shows around a number: $1,200.50, (300) and 12%."""

import pyarrow as pa
import pyarrow.compute as pc

CURRENCY_CODES = "AUD|BRL|CAD|CHF|CNY|DKK|EUR|GBP|INR|JPY|NOK|PLN|SEK|USD"
CURRENCY = rf"(?:[A-Z]{{0,3}}\p{{Sc}}|{CURRENCY_CODES})"
_SPACE = r"[ \x{a0}\x{202f}]*"
_LEADING_CURRENCY = rf"^([-−(]?){_SPACE}{CURRENCY}{_SPACE}([-−(]?[\d.,])"
_TRAILING_CURRENCY = rf"([\d)]){_SPACE}{CURRENCY}(\)?)$"
_PARENTHESES = r"^\(([\d.,][^()]*)\)$"
PERCENT = rf"(\d){_SPACE}%$"


def without_currency(texts: pa.Array) -> pa.Array:
    """Also turns an accountant's parentheses into a minus."""
    for pattern in (_LEADING_CURRENCY, _TRAILING_CURRENCY):
        texts = pc.replace_substring_regex(texts, pattern, r"\1\2")
    return pc.replace_substring_regex(texts, _PARENTHESES, r"-\1")


def without_percent(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, PERCENT, r"\1")


def currencies(texts: pa.Array) -> pa.Array:
    """Return each text's currency sign, or null."""
    return pc.struct_field(pc.extract_regex(texts, f"(?P<sign>{CURRENCY})"), "sign")
