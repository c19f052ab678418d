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
        self._lock = threading.Condition()
        remember = cached(self._items, key=lambda key, load: key, condition=self._lock)
        self._get = remember(lambda key, load: load())

    @property
    def nbytes(self) -> int:
        return int(self._items.currsize)

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        """An item larger than the whole budget is returned and not kept."""
        return self._get(key, load)

    def find(self, key: Hashable) -> Any | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Hashable, item: Weighed) -> None:
        """An item larger than the whole budget is not kept."""
        if item.nbytes + _BYTES_PER_ITEM <= self._items.maxsize:
            with self._lock:
                self._items[key] = item
