"""Scala's collections, which Py4J does not convert."""

from collections.abc import Iterator
from typing import Any


def members(collection: Any) -> Iterator[Any]:
    iterator = collection.iterator()
    while iterator.hasNext():
        yield iterator.next()
