"""What was decoded from files that never change, kept within a budget of bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache, cached

# The key, the Python objects around the buffers, and the cache's own records.
_BYTES_PER_ITEM = 2048


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Weighed)


class ByteCache:
    """Threads that want the same missing item wait for one of them to load it."""

    def __init__(self, budget: int) -> None:
        self._items: LRUCache[Hashable, Any] = LRUCache(budget, lambda item: item.nbytes + _BYTES_PER_ITEM)
        remember = cached(self._items, key=lambda key, load: key, condition=threading.Condition())
        self._get = remember(lambda key, load: load())

    @property
    def nbytes(self) -> int:
        return int(self._items.currsize)

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        """An item larger than the whole budget is returned and not kept."""
        return self._get(key, load)
