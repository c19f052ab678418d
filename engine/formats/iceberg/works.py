"""What is sent to an executor for one Iceberg table."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write.editor import PlanLimits, TableEditor
from catalog_store.model.errors import LakewardError, UnavailableError
from catalog_store.storage.delegated import StorageGrant

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class TableWork(Generic[T]):
    """A call of one of `TableEditor`'s methods."""

    grant: StorageGrant
    document: Json
    limits: PlanLimits
    method: Callable[..., T]
    arguments: tuple[Any, ...]

    def __call__(self) -> T:
        files = self.grant.open(self.limits.seconds)
        editor = TableEditor(files, TableMetadata(self.document), self.limits)
        try:
            return self.method(editor, *self.arguments)
        except Exception as error:
            # What is left is only an orphan, and not worth a wait for storage that is failing.
            if not isinstance(error, UnavailableError):
                with suppress(LakewardError):
                    files.store.delete(map(files.locate, editor.writer.paths))
            raise
