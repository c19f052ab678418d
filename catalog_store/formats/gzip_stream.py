"""Builds a gzip stream from pieces that are compressed apart, so that one which does not change is compressed once.

No piece refers to another's text, so the size of one that holds a secret tells nothing of it through the others.
"""

import struct
import zlib
from dataclasses import dataclass

# Deflate, with no name and no time.
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"


def deflated(text: bytes | memoryview) -> bytes:
    """Return deflate blocks that others can follow."""
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(text) + compressor.flush(zlib.Z_SYNC_FLUSH)


@dataclass(frozen=True, slots=True)
class GzipStart:
    """`blocks` hold a text with this checksum and size."""

    blocks: bytes
    checksum: int
    size: int

    def ended_with(self, text: bytes) -> bytes:
        trailer = struct.pack("<II", zlib.crc32(text, self.checksum), self.size + len(text))
        return b"".join((_HEADER, self.blocks, deflated(text), _LAST_BLOCK, trailer))
