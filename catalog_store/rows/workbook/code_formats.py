"""Shows a number as its cell does, where the number format makes it a code with leading zeros: 00000 for 02134."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_PLACEHOLDERS = ("0", "#")
# A fraction, thousands, a percentage, an exponent, a currency, a date or a time.
_OF_A_QUANTITY = re.compile(r"[.,%?$€£¥@a-zA-Z]|\[\$[^-].*|\[[hms]+\]", re.DOTALL)


class _Section(NamedTuple):
    """The part of a format, between semicolons, that shows some of the numbers."""

    condition: re.Match[str] | None
    # Digit placeholders, and the text before, between and after them.
    placeholders: Sequence[str]
    literals: Sequence[str]
    is_code: bool

    def show(self, number: int) -> str:
        digits = str(number or "")
        *literals, shown = self.literals
        for placeholder in reversed(self.placeholders[1:]):
            shown = literals.pop() + (digits[-1:] or placeholder.strip("#")) + shown
            digits = digits[:-1]
        # The first takes all the digits that are left.
        return literals.pop() + (digits or self.placeholders[0].strip("#")) + shown


class CodeFormat:
    def __init__(self, spelled: str) -> None:
        tokens: list[list[str]] = [[]]
        for token in _TOKEN.findall(spelled):
            if token == ";":
                tokens.append([])
            else:
                tokens[-1].append(token)
        self._sections = list(map(_section, tokens))

    @property
    def makes_codes(self) -> bool:
        return any(section.is_code for section in self._sections)

    def show(self, cell: object) -> object:
        """Return any cell but a code as it is, so that nothing is rounded."""
        if isinstance(cell, bool) or not isinstance(cell, int | float) or not 0 <= cell < 2**53 or cell % 1:
            return cell
        section = self._section_for(cell)
        return section.show(int(cell)) if section and section.is_code else cell

    def _section_for(self, number: float) -> _Section | None:
        sections = self._sections
        if not any(section.condition for section in sections):
            # They are for positive numbers, negative ones and zero.
            return sections[2 if number == 0 and len(sections) > 2 else 0]
        for section in sections:
            condition = section.condition
            if condition is None or _COMPARISONS[condition[1]](number, float(condition[2])):
                return section
        return None


def _section(tokens: Sequence[str]) -> _Section:
    placeholders = []
    literals = [""]
    for token in tokens:
        if token in _PLACEHOLDERS:
            placeholders.append(token)
            literals.append("")
        else:
            literals[-1] += _literal(token)
    has_zeros = "0" in placeholders[:-1] or (bool(placeholders) and literals[0].lstrip("(").startswith("0"))
    is_code = has_zeros and not any(map(_OF_A_QUANTITY.fullmatch, tokens))
    condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    return _Section(condition, placeholders, literals, is_code)


def _literal(token: str) -> str:
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        # A colour, a condition or a locale, and what only aligns the cell.
        case "[" | "_" | "*":
            return ""
    return token
