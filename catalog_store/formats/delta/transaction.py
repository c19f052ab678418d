"""Turns a job's work into one commit, and decides whether that still holds on top of other writers'."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from catalog_store.formats.delta import properties
from catalog_store.formats.delta.actions import Actions, FileKey, LoggedFile, file_key
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.model.errors import InvalidInputError

_LONGEST_PARAMETER = 1000


@dataclass(slots=True)
class Transaction:
    """Any number of changes to a table's files, which become one commit."""

    before: dict[FileKey, LoggedFile]
    table_config: TableConfiguration
    info: Json = field(default_factory=dict)
    # Whether any step depended on what the table held.
    has_read: bool = False
    _added: dict[FileKey, LoggedFile] = field(default_factory=dict)
    _removed: dict[FileKey, Json] = field(default_factory=dict)
    _changes: list[Json] = field(default_factory=list)
    _feed_is_partial: bool = False
    _all_change_data: bool = False

    def files(self) -> list[LoggedFile]:
        return [
            *(file for key, file in self.before.items() if key not in self._removed),
            *self._added.values(),
        ]

    def add(self, step: Actions) -> None:
        for action in step.removed:
            if (own := self._added.pop(key := file_key(action), None)) is None:
                self._removed[key] = action
            elif own.action["dataChange"] != action["dataChange"]:
                self._all_change_data = True
        self._added.update((file.key, file) for file in step.added)
        self._changes += step.changes
        self._feed_is_partial |= step.changes_data and not step.changes
        self.info = _portable(step.info) or self.info

    def remove(self, files: Sequence[LoggedFile], *, now_ms: int, data_change: bool = True) -> None:
        self.has_read = True
        self.add(Actions(removed=[file.removal(now_ms=now_ms, data_change=data_change) for file in files]))

    def squashed(self, base: TableConfiguration) -> Actions:
        # A file that went and came back is no change, and one commit cannot say both.
        added = [file for key, file in self._added.items() if key not in self.before]
        removed = [action for key, action in self._removed.items() if key not in self._added]
        if self._all_change_data:
            added = [file.flagged(data_change=True) for file in added]
            removed = [{**action, "dataChange": True} for action in removed]
        added += [file.flagged(data_change=False) for file in self._described_anew()]
        # Readers take change files for the whole truth, and without any they compare the data files.
        changes = [] if self._feed_is_partial else self._changes
        return Actions(dict(self.info), added=added, removed=removed, changes=changes).set_config(
            base, self.table_config
        )

    def _described_anew(self) -> list[LoggedFile]:
        """The files that came back with another size, partition or statistics than the log has."""
        facts = ("size", "partitionValues", "stats")
        return [
            file
            for key, file in self._added.items()
            if key in self.before
            and any(file.action.get(fact) != self.before[key].action.get(fact) for fact in facts)
        ]


def ensure_removable(source: TableConfiguration, actions: Actions) -> None:
    if properties.is_on(source.properties, properties.APPEND_ONLY) and any(
        action.get("dataChange") for action in actions.removed
    ):
        raise InvalidInputError(f"The table takes only appends, since {properties.APPEND_ONLY} is true.")


def still_applies(actions: Actions, base: DeltaTable, current: DeltaTable, *, has_read: bool) -> bool:
    if current.version == base.version:
        return True
    files = current.writable_state().files
    return (
        not has_read
        and current.table_config == base.table_config
        and current.clustering_columns() == base.clustering_columns()
        and all(file_key(action) in files for action in actions.removed)
        and not any(file.key in files for file in actions.added)
    )


def _portable(info: Json) -> Json:
    """What a commit to a draft says that is true of the table too."""
    kept: Json = {key: info[key] for key in ("operation", "operationMetrics") if key in info}
    if parameters := info.get("operationParameters"):
        kept["operationParameters"] = {
            k: v for k, v in parameters.items() if len(str(v)) <= _LONGEST_PARAMETER
        }
    return kept
