"""Changes that a job has worked out, read back from its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from catalog_store.data.result_rows import read_rows
from catalog_store.feed import store as feed
from catalog_store.feed.model.changes import Step
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Scope
from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.records import Job, Tabular
from catalog_store.resources import Resources

# A result is left alone for the last of its time, so that it is not deleted under a reader.
_USABLE_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class StoredStep:
    # Each file's location and rows. They hold other steps too.
    files: Sequence[tuple[str, int]]
    first_row: int
    # By operation.
    counts: Sequence[int]


class StoredChanges:
    """One request's view of a table's results. Everyone who may read the table shares them."""

    def __init__(
        self, resources: Resources, scope: Scope, tabular: Tabular, own_job: Job | None = None
    ) -> None:
        self._resources = resources
        self._scope = scope
        self._tabular = tabular
        self._known: dict[str, StoredStep] = {}
        if own_job and not own_job.cleaned:
            self._learn(own_job.result or {})

    def find(self, step: Step) -> StoredStep | None:
        if step.key not in self._known:
            since = now_ms() - int(self._resources.settings.result_hours * HOUR_MS * _USABLE_SHARE)
            with self._resources.database.read() as connection:
                job_id = feed.job_with_step(connection, self._tabular, step.key, finished_since=since)
                if job_id and (job := jobs.find(connection, self._scope.tenant.id, job_id)):
                    self._learn(job.result or {})
        return self._known.get(step.key)

    def read(self, stored: StoredStep, start: int, end: int) -> Iterator[pa.RecordBatch]:
        """Some of a step's changes. Only the files that hold them are opened."""
        skip = stored.first_row + start
        first = 0
        while skip >= stored.files[first][1]:
            skip = skip - stored.files[first][1]
            first = first + 1
        paths = (path for path, _ in stored.files[first:])
        return read_rows(self._resources.warehouse, self._scope.tenant, paths, skip, end - start)

    def _learn(self, result: Mapping[str, Any]) -> None:
        for part in result["parts"]:
            first_row = 0
            for key, counts in part["steps"]:
                self._known.setdefault(key, StoredStep(part["files"], first_row, counts))
                first_row += sum(counts)
