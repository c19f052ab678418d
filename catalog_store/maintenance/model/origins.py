"""Traces data files back through compactions, to the commits that wrote their rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from catalog_store.model.tables import FileDiff, Snapshot


@dataclass(frozen=True, slots=True)
class Origin:
    """A file that no compaction made, or the earliest that history still shows."""

    path: str
    # The compaction that replaced the file. None while the table has it.
    replaced_by: int | None
    # The commit that added it: 0 for the newest, and one less for each before.
    commit: int
    # Whether all its rows were new in that commit. Otherwise each may be of any age until then.
    is_load: bool


def find_origins(
    paths: Iterable[str],
    history: Iterable[tuple[Snapshot, FileDiff]],
    is_load: Callable[[Snapshot], bool],
) -> list[Origin]:
    """Return the files that the rows of these current files come from. `history` is newest first."""
    sought: dict[str, int | None] = dict.fromkeys(paths)
    origins = []
    commit = 0
    for snapshot, changes in history:
        # A rollback adds files again, which were written by an earlier commit.
        added = [] if snapshot.operation == "rollback" else [file.path for file in changes.added]
        found = {path: sought.pop(path) for path in added if path in sought}
        if found and snapshot.operation == "replace":
            sought |= dict.fromkeys((file.path for file in changes.removed), snapshot.snapshot_id)
        elif found:
            loaded = is_load(snapshot)
            origins += [Origin(path, replaced_by, commit, loaded) for path, replaced_by in found.items()]
        if not sought:
            break
        commit -= 1
    return origins + [Origin(path, replaced_by, commit, False) for path, replaced_by in sought.items()]
