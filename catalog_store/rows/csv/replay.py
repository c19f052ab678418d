"""Keeps a file's parsed blocks on disk, since inferring its types and converting its rows each read them all."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import pyarrow as pa

from catalog_store.model.limits import MIB
from catalog_store.rows.csv.blocks import Block

# The copy is over twice the file's size, so a larger file is parsed again instead.
MAX_REPLAYED_BYTES = 256 * MIB
ParsedBlock: TypeAlias = tuple[Block, list[pa.Array]]


class Replay:
    """The file has no name, and goes with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="lakeward-cells-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: list[int] = []
        self.is_whole = False

    def record(self, parsed: Iterable[ParsedBlock]) -> Iterator[ParsedBlock]:
        self._offsets = []
        for one in parsed:
            self._offsets.append(self._file.tell())
            pickle.dump(one, self._file, pickle.HIGHEST_PROTOCOL)
            yield one
        self.is_whole = True

    def __iter__(self) -> Iterator[ParsedBlock]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)
