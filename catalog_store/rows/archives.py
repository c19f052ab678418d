"""Tells a workbook from a zip, whatever the upload calls itself, and takes a zip's one file out."""

import io
import os
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.rows.formats import Container, UploadFormat, format_by_name
from catalog_store.rows.problems import shown
from catalog_store.rows.spool import spool

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_MAX_DIRECTORY_BYTES = 4 * limits.MIB
_SAVE_AS = "Save it as .xlsx or as CSV."


class _BoundedReads(io.FileIO):
    """`zipfile` reads the list of files in one call, and holds all of it."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > _MAX_DIRECTORY_BYTES:
            raise TooLargeError("The zip lists too many files. Send one that holds a single file.")
        return super().read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if whence == io.SEEK_SET and not 0 <= offset <= os.fstat(self.fileno()).st_size:
            raise zipfile.BadZipFile("an offset lies outside the file")
        return super().seek(offset, whence)


def true_format(path: Path, declared: UploadFormat) -> UploadFormat:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == _OLE_MAGIC:
        raise InvalidInputError(f"The body is an old .xls workbook, or one with a password. {_SAVE_AS}")
    if magic not in _ZIP_MAGIC:
        if isinstance(declared, Container):
            raise InvalidInputError(
                f"The body is not a .{declared} file. Check that its name says what it is."
            )
        return declared
    try:
        with _BoundedReads(path) as raw, zipfile.ZipFile(raw) as archive:
            names = set(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, OverflowError) as error:
        raise _damaged(error) from None
    if {"mimetype", "content.xml"} <= names:
        raise InvalidInputError(f"The body is an OpenDocument file. {_SAVE_AS}")
    return Container.XLSX if "xl/workbook.xml" in names else Container.ZIP


def extract(path: Path, target: IO[bytes], declared: UploadFormat, max_bytes: int) -> UploadFormat:
    """Copy a zip's one file, and return its format."""
    try:
        with _BoundedReads(path) as raw, zipfile.ZipFile(raw) as archive:
            member = _only_file(archive)
            with archive.open(member) as stream:
                spool(cast(BinaryIO, stream), target, gzipped=False, max_bytes=max_bytes)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, EOFError, zlib.error) as error:
        raise _damaged(error) from None
    found = true_format(Path(target.name), format_by_name(member.filename) or _row_format(declared, member))
    if found == Container.ZIP:
        raise InvalidInputError("The zip holds another zip. Send the inner one.")
    return found


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        one for one in archive.infolist() if not one.filename.endswith("/") and not _is_clutter(one.filename)
    ]
    if len(members) != 1:
        some = ", ".join(shown(one.filename) for one in members[:3])
        problem = f"{len(members):,} files, such as {some}" if members else "no file"
        raise InvalidInputError(f"The zip holds {problem}. Send one file at a time.")
    [member] = members
    is_encrypted = member.flag_bits & 1
    # `zipfile` expands the other methods without a bound.
    if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidInputError(
            "The zip has a password, or an unusual compression. Unzip it, and send its file."
        )
    return member


def _is_clutter(name: str) -> bool:
    """What macOS and Windows add by themselves."""
    path = PurePosixPath(name)
    return "__MACOSX" in path.parts or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")


def _row_format(declared: UploadFormat, member: zipfile.ZipInfo) -> UploadFormat:
    if isinstance(declared, Container):
        raise InvalidInputError(
            f"The zip holds {shown(member.filename)}, whose name does not say which format it has. "
            "Give it an ending such as .csv."
        )
    return declared


def _damaged(error: Exception) -> InvalidInputError:
    return InvalidInputError(f"The body is not a whole, valid zip or workbook: {str(error)[:200]}.")
