"""Reads the signs that a spreadsheet shows around a number: $1,200.50, (300) and 12%."""

import pyarrow as pa
import pyarrow.compute as pc

CURRENCY_CODES = "AUD|BRL|CAD|CHF|CNY|DKK|EUR|GBP|INR|JPY|NOK|PLN|SEK|USD|kr|zł|Kč"
# Not the cent, which is a hundredth.
CURRENCY = rf"(?:[A-Z]{{0,3}}[^\P{{Sc}}¢]|{CURRENCY_CODES})"
# Beside the point or the comma, these set off thousands.
THOUSANDS_SPACING = r"'’ \x{a0}\x{202f}"
_SPACE = r"[ \x{a0}\x{202f}]*"
_LEADING_CURRENCY = rf"^\+?([-−(]?){_SPACE}{CURRENCY}{_SPACE}([-−(]?[\d.,])"
_TRAILING_CURRENCY = rf"([\d)]){_SPACE}{CURRENCY}(\)?)$"
_NEGATIVE = r"^(?:\(([\d.,][^()]*)\)|([\d.,]*[.,]\d+)-)$"
PERCENT = rf"(\d){_SPACE}%$"


def without_currency(texts: pa.Array) -> pa.Array:
    """Also turns an accountant's parentheses, or closing minus, into a leading minus."""
    for pattern in (_LEADING_CURRENCY, _TRAILING_CURRENCY):
        texts = pc.replace_substring_regex(texts, pattern, r"\1\2")
    return pc.replace_substring_regex(texts, _NEGATIVE, r"-\1\2")


def without_percent(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, PERCENT, r"\1")


def as_fractions(texts: pa.Array, decimal_mark: str | None) -> pa.Array:
    """Divide numbers by a hundred, but leave any whose comma is yet to be settled."""
    thousands = f"[.{THOUSANDS_SPACING}]" if decimal_mark == "," else f"[,{THOUSANDS_SPACING}]"
    is_grouped = pc.match_substring_regex(
        texts, rf"^[-+−]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:[.,]\d+)?$"
    )
    ungrouped = pc.if_else(is_grouped, pc.replace_substring_regex(texts, thousands, ""), texts)
    fractions = pc.binary_join_element_wise(ungrouped, "e-2", "")
    return fractions if decimal_mark else pc.if_else(pc.match_substring(texts, ","), texts, fractions)


def are_plain_numbers(texts: pa.Array) -> bool:
    """A quick test, since a pattern takes longer to compile than a short column does to match."""
    digits = pc.replace_substring(pc.ascii_ltrim(texts, "-"), ".", "")
    return not pc.ascii_is_decimal(digits).false_count


def currencies(texts: pa.Array) -> pa.Array:
    """Return each text's currency sign, or null."""
    return pc.struct_field(pc.extract_regex(texts, f"(?P<sign>{CURRENCY})"), "sign")
