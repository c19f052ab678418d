"""What the jobs that have not finished keep a vacuum from taking."""

from contextlib import suppress
from dataclasses import dataclass

from catalog_store.db.database import Database
from catalog_store.formats.base import Table
from catalog_store.maintenance import store as maintenance
from catalog_store.model import exact_json
from catalog_store.model.access import JobLease, Scope
from catalog_store.model.errors import InvalidInputError, NoSuchSnapshotError
from catalog_store.model.location import Location


@dataclass(frozen=True, slots=True)
class VacuumPins:
    # When each job was asked for, and the times that jobs read as of.
    moments: frozenset[int]
    snapshot_ids: frozenset[int]
    # Files that are about to be added to the table, however old they are.
    files: frozenset[Location]

    def cutoff(self, table: Table, wanted_ms: int) -> int:
        """A job keeps its snapshot and all later ones, since it may be reading the changes between them."""
        moments = [wanted_ms, *self.moments]
        for snapshot_id in self.snapshot_ids:
            with suppress(NoSuchSnapshotError):
                moments.append(table.snapshot(snapshot_id).committed_ms)
        return min(moments)


def find_pins(database: Database, scope: Scope, lease: JobLease) -> VacuumPins:
    """A job names them in its parameters: `paths`, `as_of_ms`, and any that ends in `snapshot_id`."""
    with database.read() as connection:
        others = maintenance.jobs_that_may_use(connection, scope, str(lease.entry_id))
    moments, snapshot_ids, files = set[int](), set[int](), set[Location]()
    for job_id, created_at, content in others:
        if job_id == lease.job_id:
            continue
        parameters = exact_json.loads(content)
        numbers = {name: value for name, value in parameters.items() if isinstance(value, int)}
        moments.update((created_at, numbers.get("as_of_ms", created_at)))
        snapshot_ids.update(value for name, value in numbers.items() if name.endswith("snapshot_id"))
        for path in parameters.get("paths", ()):
            with suppress(InvalidInputError):
                files.add(Location.parse(path))
    return VacuumPins(frozenset(moments), frozenset(snapshot_ids), frozenset(files))
