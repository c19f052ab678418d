"""Keeps an upload's body in a temporary file, and reads it back as text."""

import codecs
import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.problems import Choice, shortened, upload_too_large

BLOCK_BYTES = limits.MIB
_GZIP_MAGIC = b"\x1f\x8b"
_USUAL_ENCODINGS = ("utf-16", "cp1252", "cp1250", "cp1251", "mac-roman", "shift_jis")
_ODD_WORD = re.compile(r'[^\s,;|"]{0,20}[^\x00-\x7f][^\s,;|"]{0,20}')


class _Body:
    """A stream whose first bytes can be looked at. It counts, as gzip can go on without yielding a byte."""

    def __init__(self, stream: BinaryIO, max_bytes: int) -> None:
        self._stream = stream
        self._max_bytes = max_bytes
        self._count = 0
        self.head = b""
        while len(self.head) < len(_GZIP_MAGIC) and (byte := stream.read(1)):
            self.head += byte

    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        block = self.head[:size]
        self.head = self.head[size:]
        if len(block) < size:
            block += self._stream.read(size - len(block))
        self._count += len(block)
        if self._count > self._max_bytes + BLOCK_BYTES:
            raise upload_too_large(self._max_bytes)
        return block

    def seek(self, offset: int, /) -> int:
        raise OSError("A request's body cannot be rewound.")


def spool(stream: BinaryIO, file: IO[bytes], *, gzipped: bool, max_bytes: int) -> str:
    """Copies the body, gunzipped, and returns the SHA-256 of the copy."""
    body = _Body(stream, max_bytes)
    source = gzip.GzipFile(fileobj=body, mode="rb") if gzipped or body.head == _GZIP_MAGIC else body
    digest = hashlib.sha256()
    try:
        while block := source.read(BLOCK_BYTES):
            if file.tell() + len(block) > max_bytes:
                raise upload_too_large(max_bytes)
            digest.update(block)
            file.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError(f"The body is not whole, valid gzip: {error}. Compress it again.") from None
    if not file.tell():
        raise empty_body()
    file.flush()
    return digest.hexdigest()


def empty_body() -> InvalidInputError:
    return InvalidInputError("The body is empty. To send no rows, send [] as JSON or a CSV header alone.")


def read_text(path: Path, encoding: str) -> Iterator[str]:
    """The file in blocks, none of them empty, and without a byte order mark."""
    decoder = codecs.getincrementaldecoder(encoding)()
    with path.open("rb") as file:
        while True:
            start = file.tell()
            block = file.read(BLOCK_BYTES)
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeError as error:
                raise _undecodable(path, encoding) from error
            if text := text if start else text.removeprefix("\ufeff"):
                yield text
            if not block:
                return


def _undecodable(path: Path, encoding: str) -> InvalidInputError:
    line = 1
    block = b""
    decoder = codecs.getincrementaldecoder(encoding)()
    with path.open("rb") as file:
        try:
            while block := file.readline(BLOCK_BYTES):
                line += decoder.decode(block).count("\n")
        except UnicodeError:
            pass
    return InvalidInputError(
        f"Line {line} is not {encoding} text. Save the file as UTF-8. "
        "Or name its encoding, such as encoding=cp1252 or encoding=utf-16.",
        field="encoding",
        row=line,
        choices=_encoding_choices(block),
    )


def _encoding_choices(line: bytes) -> list[Choice]:
    """Show the line's odd word in the usual encodings, so that the user can tell which is right."""
    examples: dict[str, str] = {}
    for encoding in _USUAL_ENCODINGS:
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(line).strip()
            odd_word = _ODD_WORD.search(text)
            if text and "\0" not in text:
                examples.setdefault(shortened(odd_word[0] if odd_word else text), encoding)
    return [Choice(option="encoding", value=encoding, example=text) for text, encoding in examples.items()]
