"""Takes out of a Delta log what it says of files that no version has any more.

An entry is rewritten and never deleted, since a slow writer would take its version for a free one.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from urllib.parse import unquote

import orjson

from catalog_store.formats.delta.actions import USER_NOTE, LoggedFile, file_key, locate
from catalog_store.formats.delta.log import SIDECARS, DeltaLog, checkpoint_name, entry_name, reading
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.state import LogState
from catalog_store.model.location import Location
from catalog_store.storage.base import StoredFile

_VERSIONED = re.compile(r"([0-9]{20})\.")
_NO_PREDICATE = "?"


class LogRedaction:
    """`kept` are the files of the versions that stay, change data included."""

    def __init__(self, log: DeltaLog, kept: Iterable[Json], quoted: Sequence[str]) -> None:
        self._log = log
        self._quoted = quoted
        self._kept_paths = set[Location]()
        self._kept_partitions = {_partition_of({})}
        for action in kept:
            self._kept_paths.add(locate(log.files, action["path"]))
            self._kept_partitions.add(_partition_of(action))
        self._kept_folders = {path.parent for path in self._kept_paths}
        # What the log names and no version has.
        self.gone: list[Json] = []

    def entry(self, version: int) -> bytes | None:
        """Return the entry as it is to be, or None if it stays. It keeps its size, which readers may remember."""
        location = self._log.entry_location(version)
        content = self._log.files.read(str(location))
        with reading(location):
            lines = [orjson.loads(line) for line in content.split(b"\n") if line.strip()]
            redacted = list(self._redacted(lines))
            if redacted == lines:
                return None
            text = b"\n".join(map(orjson.dumps, redacted)).ljust(len(content) - 1) + b"\n"
            if len(text) > len(content):
                raise ValueError("it cannot be rewritten at its size")
        return text

    def state(self, state: LogState) -> LogState | None:
        """Return what a checkpoint is to hold, or None if that is what it holds."""
        removals = [action for action in state.tombstones.values() if self._is_gone(action)]
        files = [file for file in state.files.values() if self._is_gone(file.action)]
        if not removals and not files:
            return None
        self.gone += (*removals, *(file.action for file in files))
        redacted = state.copy()
        for action in removals:
            del redacted.tombstones[file_key(action)]
        for file in files:
            del redacted.files[file.key]
            blank = LoggedFile.of(self._blanked(file.action))
            redacted.files[blank.key] = blank
        return redacted

    def _is_gone(self, action: Json) -> bool:
        return locate(self._log.files, action["path"]) not in self._kept_paths

    def _redacted(self, lines: Sequence[Json]) -> Iterator[Json]:
        named = [(kind, line[kind]) for line in lines for kind in ("add", "remove", "cdc") if line.get(kind)]
        gone = [(kind, action) for kind, action in named if self._is_gone(action)]
        self.gone += (action for _, action in gone)
        loses_changes = any(kind == "cdc" for kind, _ in gone)
        for line in lines:
            if line.get("commitInfo"):
                yield {"commitInfo": self._without_predicates(line["commitInfo"], names_gone=bool(gone))}
            elif not (line.get("cdc") and loses_changes):
                yield {
                    kind: self._blanked(action)
                    if kind in ("add", "remove") and action and self._is_gone(action)
                    else action
                    for kind, action in line.items()
                }

    def _blanked(self, action: Json) -> Json:
        """The action stays, so that an engine which reads its version misses the file and fails."""
        blank = {key: value for key, value in action.items() if key != "stats"}
        if action.get("deletionVector") and "stats" in action:
            blank["stats"] = LoggedFile.of({"size": 0, **action}).counted_only()
        if (
            any((action.get("partitionValues") or {}).values())
            and _partition_of(action) not in self._kept_partitions
        ):
            blank["partitionValues"] = dict.fromkeys(action["partitionValues"], "")
        folder, _, name = action["path"].rpartition("/")
        # By the path alone, which is all that an `add` and its `remove` are sure to share.
        if (
            "=" in unquote(folder)
            and locate(self._log.files, action["path"]).parent not in self._kept_folders
        ):
            blank["path"] = name
        return blank

    def _without_predicates(self, info: Json, *, names_gone: bool) -> Json:
        parameters = info.get("operationParameters") or {}
        hidden = {
            key: _NO_PREDICATE
            for key, text in parameters.items()
            if "predicate" in key.lower()
            and text not in (_NO_PREDICATE, "[]", "", None)
            and (names_gone or any(quoted in str(text) for quoted in self._quoted))
        }
        note = info.get(USER_NOTE)
        if note and (names_gone or any(quoted in str(note) for quoted in self._quoted)):
            info = {key: value for key, value in info.items() if key != USER_NOTE}
        return {**info, "operationParameters": parameters | hidden} if hidden else info


def emptied(entry: bytes) -> bytes:
    """Return an entry of the same size that has no action. Spark's search by time needs each in-commit timestamp."""
    infos = [orjson.loads(line).get("commitInfo") or {} for line in entry.split(b"\n") if line.strip()]
    kept = {key: value for info in infos for key, value in info.items() if key == "inCommitTimestamp"}
    return orjson.dumps({"commitInfo": kept}).ljust(len(entry) - 1) + b"\n"


def copies_of_state(log: DeltaLog, through: int) -> list[StoredFile]:
    """List the files that repeat a part of the log up to a version: all in its folder but entries and checkpoints."""
    listing = log.listing()
    checkpoints = [file for ways in listing.checkpoints.values() for parts in ways for file in parts]
    newest_ms = max((file.modified_ms for file in checkpoints), default=0)
    found = []
    for file in log.files.store.list(log.folder):
        name = file.location.parts[-1]
        if file.location.parent == log.folder / SIDECARS:
            is_copy = file.modified_ms <= newest_ms
        elif match := _VERSIONED.match(name.removeprefix(".")):
            version = int(match[1])
            is_copy = version <= through and name not in (entry_name(version), checkpoint_name(version))
        else:
            is_copy = False
        if is_copy:
            found.append(file)
    return found


def _partition_of(action: Json) -> Hashable:
    return frozenset((action.get("partitionValues") or {}).items())
