"""Decodes Avro records straight into columns, by a function that is compiled for their schema.

A library's reader makes a dict for each of a manifest's statistics, which takes several times as long. The source has
only this module's text and numbers, and nothing that a file spells.
"""

import struct
from collections import defaultdict
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeAlias

# By the names of the fields that lead to it. An array has its lengths, and its items under `ITEM`.
Columns: TypeAlias = defaultdict[tuple[str, ...], list[Any]]
Place: TypeAlias = tuple[str, ...]
ITEM = "item"

# What a number of one byte is.
_SHORT = [(byte >> 1) ^ -(byte & 1) if byte < 128 else None for byte in range(256)]
# Each leaves `value`, and moves `at` past it.
_LONG = """\
value = short[data[at]]
at += 1
if value is None:
    byte = data[at]
    value = data[at - 1] - 128 + byte * 128
    at += 1
    weight = 16384
    while byte > 127:
        if weight > 9223372036854775808:
            raise ValueError("a number is too long")
        byte = data[at]
        value += (byte - 1) * weight
        at += 1
        weight *= 128
    value = -1 - value // 2 if value % 2 else value // 2
"""
_BYTES = f"""\
{_LONG}\
if value < 0:
    raise ValueError("a length is negative")
value = data[at : (at := at + value)]
"""
_PRIMITIVES = {
    "null": "value = None\n",
    "boolean": "value = data[at] != 0\nat += 1\n",
    "int": _LONG,
    "long": _LONG,
    "float": "(value,) = unpack('<f', data, at)\nat += 4\n",
    "double": "(value,) = unpack('<d', data, at)\nat += 8\n",
    "bytes": _BYTES,
    "string": f"{_BYTES}value = value.decode()\n",
}
# A negative count is followed by its block's size.
_ARRAY = f"""\
length{{depth}} = 0
while data[at]:
{indent(_LONG, "    ")}\
    items = value
    if items < 0:
        items = -items
{indent(_LONG, "        ")}\
    if not items:
        raise ValueError("a number is too long")
    length{{depth}} += items
    for _ in range(items):
{{item}}\
at += 1
{{add}}(length{{depth}})
"""
_FUNCTION = """\
def decode(data, count, limit, short, {columns}):
    at = 0
    while count and at <= limit:
        count -= 1
{record}\
    return count, at
"""


class ColumnDecoder:
    """For a schema with no named references or logical types. A malformed record raises any error."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self._places: dict[Place, str] = {}
        record = indent(self._read(schema, ()), " " * 8)
        scope: dict[str, Any] = {"unpack": struct.unpack_from}
        exec(_FUNCTION.format(columns=", ".join(self._places.values()), record=record), scope)
        self._decode: Callable[..., tuple[int, int]] = scope["decode"]

    def decode(self, data: bytes, count: int, limit: int, columns: Columns) -> tuple[int, int]:
        """Add up to `count` records, until `limit` bytes are passed. Return how many are left, and the bytes read."""
        left, read = self._decode(data, count, limit, _SHORT, *map(columns.__getitem__, self._places))
        if read > len(data):
            raise ValueError("a record is cut short or too long")
        return left, read

    def _add(self, place: Place) -> str:
        return self._places.setdefault(place, f"column{len(self._places)}") + ".append"

    def _read(self, node: Any, place: Place) -> str:
        """Return the statements that read one value."""
        if isinstance(node, list):
            return self._union(node, place)
        if isinstance(node, str):
            return f"{_PRIMITIVES[node]}{self._add(place)}(value)\n"
        if node["type"] == "fixed":
            return f"{self._add(place)}(data[at : (at := at + {int(node['size'])})])\n"
        if node["type"] == "record":
            return (
                "".join(self._read(one["type"], (*place, one["name"])) for one in node["fields"]) or "pass\n"
            )
        if node["type"] == "map":
            item = self._read("string", (*place, ITEM, "key")) + self._read(
                node["values"], (*place, ITEM, "value")
            )
        else:
            item = self._read(node["items"], (*place, ITEM))
        return _ARRAY.format(depth=len(place), item=indent(item, " " * 8), add=self._add(place))

    def _union(self, branches: list[Any], place: Place) -> str:
        others = [branch for branch in branches if branch != "null"]
        if len(others) != 1:
            raise ValueError("its schema has a union of more than a type and null")
        statements = "branch = data[at]\nat += 1\n"
        for number, branch in enumerate(branches):
            body = self._nulls(others[0], place) if branch == "null" else self._read(branch, place)
            statements += f"{'elif' if number else 'if'} branch == {2 * number}:\n{indent(body, '    ')}"
        return statements + "else:\n    raise ValueError('a value is of no type that its schema has')\n"

    def _nulls(self, node: Any, place: Place) -> str:
        if isinstance(node, dict) and node["type"] == "record":
            return (
                "".join(self._nulls(one["type"], (*place, one["name"])) for one in node["fields"]) or "pass\n"
            )
        return f"{self._add(place)}(None)\n"
