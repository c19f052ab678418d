"""A table at one version: what remains when its log has been replayed."""

from dataclasses import dataclass, field, replace

from catalog_store.formats.delta.actions import Actions, FileKey, LoggedFile, file_key
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.schemas import Json

# Python's objects for one action, and for each character of its statistics once they are parsed.
_BYTES_PER_FILE = 1200
_BYTES_PER_CHARACTER = 5


@dataclass(slots=True)
class LogState:
    """A cached one is shared: `copy` it before `apply`."""

    metadata: Json | None = None
    protocol: Json | None = None
    files: dict[FileKey, LoggedFile] = field(default_factory=dict)
    # The `remove` actions of files that earlier versions may still need.
    tombstones: dict[FileKey, Json] = field(default_factory=dict)
    transactions: dict[str, Json] = field(default_factory=dict)
    domains: dict[str, Json] = field(default_factory=dict)
    size_bytes: int = 0
    _rows: int = 0
    _uncounted_files: int = 0
    _statistics_length: int = 0

    @property
    def table_config(self) -> TableConfiguration:
        return TableConfiguration(self.metadata or {}, self.protocol or {})

    def ensure_whole(self) -> None:
        if self.metadata is None or self.protocol is None:
            raise ValueError("the table has no metaData or protocol action")
        if max(self.size_bytes, self._rows) >= 2**63:
            raise ValueError("its files' sizes or counts are impossible")

    @property
    def rows(self) -> int | None:
        return None if self._uncounted_files else self._rows

    @property
    def nbytes(self) -> int:
        actions = 1 + len(self.files) + len(self.tombstones)
        return _BYTES_PER_FILE * actions + _BYTES_PER_CHARACTER * self._statistics_length

    def copy(self) -> "LogState":
        return replace(
            self,
            files=dict(self.files),
            tombstones=dict(self.tombstones),
            transactions=dict(self.transactions),
            domains=dict(self.domains),
        )

    def apply(self, actions: Actions) -> list[LoggedFile]:
        """Returns the files that went."""
        self.metadata, self.protocol = actions.metadata or self.metadata, actions.protocol or self.protocol
        self.transactions.update((action["appId"], action) for action in actions.transactions)
        self.domains.update((action["domain"], action) for action in actions.domains)
        gone = []
        for action in actions.removed:
            self.tombstones[key := file_key(action)] = action
            if file := self.files.pop(key, None):
                self._count(file, -1)
                gone.append(file)
        for file in actions.added:
            self.tombstones.pop(file.key, None)
            if earlier := self.files.get(file.key):
                self._count(earlier, -1)
            self.files[file.key] = file
            self._count(file, 1)
        return gone

    def _count(self, file: LoggedFile, sign: int) -> None:
        self.size_bytes += sign * file.size
        self._rows += sign * (file.rows or 0)
        self._uncounted_files += sign * (file.rows is None)
        self._statistics_length += sign * len(file.action["stats"] if file.statistics else "")
