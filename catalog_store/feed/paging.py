"""Walks the feed from an offset, for one page."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from typing import Any

from catalog_store.feed.encoding import ChangeEncoder
from catalog_store.feed.model.changes import OPERATIONS, ChangeRun, Step, runs_of
from catalog_store.feed.model.cursors import Cursor, Place
from catalog_store.feed.offsets import MainLine, Offset
from catalog_store.feed.stored import StoredChanges, StoredStep
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MIB
from catalog_store.model.tables import PointInTime

MAX_PAGE_BYTES = 16 * MIB
# One job works out this many commits at most, and takes no more once it has this many rows to read.
JOB_STEPS = 32
_JOB_ROWS = 1_000_000


@dataclass(frozen=True, slots=True)
class PageOptions:
    # The letters of the operations that are wanted.
    operations: str
    size: int
    shape: str
    int64_as_string: bool


@dataclass(frozen=True, slots=True)
class ChangePage:
    # JSON objects, to be joined by commas.
    changes: list[bytes]
    cursor: Cursor
    has_more: bool


@dataclass(slots=True)
class PagePlan:
    """What a page holds, from counts alone."""

    cursor: Cursor
    runs: list[tuple[Step, StoredStep, ChangeRun]] = field(default_factory=list)
    has_more: bool = False
    # The steps that Spark must work out before the page can be full.
    missing: list[Step] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class FeedRequest:
    """A request with its offset resolved, so that it means the same after waiting for a job."""

    start: Offset
    to: PointInTime
    options: PageOptions

    def to_record(self) -> dict[str, Any]:
        start = {"cursor": str(self.start.cursor), "field": self.start.field}
        return start | {"to": asdict(self.to), "options": asdict(self.options)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], line: MainLine) -> "FeedRequest":
        start = line.parse(record["cursor"], record["field"])
        return cls(start, PointInTime(**record["to"]), PageOptions(**record["options"]))

    def plan(self, line: MainLine, results: StoredChanges) -> PagePlan:
        plan = PagePlan(self.start.cursor)
        room = self.options.size
        wanted = {OPERATIONS[letter] for letter in self.options.operations}
        steps = line.steps(self.start, self.to)
        read = self.start.cursor.read
        for step in steps:
            if not wanted.isdisjoint(step.possible):
                if (stored := results.find(step)) is None:
                    later = (later for later in steps if not wanted.isdisjoint(later.possible))
                    plan.missing = _for_one_job(chain([step], later), results) if room else []
                    plan.has_more = True
                    break
                if read > sum(stored.counts):
                    raise InvalidInputError("This cursor is past its commit's end.", field=self.start.field)
                for run in runs_of(stored.counts, wanted, read):
                    if taken := min(room, run.end - run.start):
                        plan.runs.append((step, stored, replace(run, end=run.start + taken)))
                        room -= taken
                    if run.start + taken < run.end:
                        plan.cursor = self._inside(step, run.start + taken)
                        plan.has_more = True
                        return plan
            plan.cursor = Cursor(plan.cursor.table_id, Place.AFTER_COMMIT, step.snapshot_id)
            read = 0
        return plan

    def fill(self, plan: PagePlan, results: StoredChanges, encoder: ChangeEncoder) -> ChangePage:
        changes: list[bytes] = []
        size = 0
        for step, stored, run in plan.runs:
            spelled = encoder.spell(step, run, results.read(stored, run.start, run.end))
            for index, change in enumerate(spelled, run.start):
                if changes and size + len(change) > MAX_PAGE_BYTES:
                    return ChangePage(changes, self._inside(step, index), has_more=True)
                changes.append(change)
                size += len(change)
        return ChangePage(changes, plan.cursor, plan.has_more)

    def _inside(self, step: Step, read: int) -> Cursor:
        table_id = self.start.cursor.table_id
        if step.initial:
            return Cursor(table_id, Place.IN_INITIAL_ROWS, step.snapshot_id, step.schema_id, read)
        if read == 0 and step.parent_id is not None:
            # Nothing of this commit has been read, so rolling it back must not strand the consumer.
            return Cursor(table_id, Place.AFTER_COMMIT, step.parent_id)
        return Cursor(table_id, Place.IN_COMMIT, step.snapshot_id, read=read)


def _for_one_job(steps: Iterator[Step], results: StoredChanges) -> list[Step]:
    chosen = []
    rows = 0
    for step in islice(steps, JOB_STEPS):
        if results.find(step) is None:
            chosen.append(step)
            if (rows := rows + step.rows) >= _JOB_ROWS or step.initial:
                break
    return chosen
