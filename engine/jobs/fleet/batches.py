"""Cuts a plan into batches that Spark's driver can hold, and reads each as one frame of the merged columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import attrgetter

from pyspark.sql import DataFrame

from catalog_store.fleet.iceberg_pooling import FileLayout, TenantTasks, pooled_name, shares_of
from catalog_store.fleet.model.columns import TENANT
from catalog_store.fleet.planning import Member, on_behalf_of
from catalog_store.model import types
from catalog_store.model.errors import JobCancelledError
from catalog_store.model.types import Column, DataType
from engine.context import JobContext
from engine.formats import in_spark
from engine.jobs.fleet.pools import read_pool
from engine.spark import sql

# A batch ends once it has reached one of these. Each tenant in a bucket costs a storage client.
BATCH_TENANTS = 500
BATCH_FILES = 20_000
BATCH_SCANS = 8


@dataclass
class TenantBatch:
    pools: dict[FileLayout, list[tuple[Member, TenantTasks]]] = field(default_factory=dict)
    # Tenants whose format's reader takes one table at a time.
    singles: list[Member] = field(default_factory=list)
    members: dict[str, Member] = field(default_factory=dict)
    files: int = 0

    @property
    def is_full(self) -> bool:
        scans = len(self.pools) + len(self.singles)
        return len(self.members) >= BATCH_TENANTS or self.files >= BATCH_FILES or scans >= BATCH_SCANS

    def add(self, member: Member, share: TenantTasks | None) -> None:
        self.members[member.name] = member
        if share is None:
            self.singles.append(member)
            self.files += member.files_matched
        else:
            self.pools.setdefault(share.layout, []).append((member, share))
            self.files += len(share.tasks) + len(share.deletes)


class BatchReader:
    def __init__(self, context: JobContext, columns: Sequence[Column]) -> None:
        self._context = context
        self._columns = columns
        self._planner = context.catalog.fleet.planner
        self._names = {column.name for column in columns} - {TENANT.name}

    def batches(self, members: Sequence[Member]) -> Iterator[TenantBatch]:
        """At least one, which may be empty."""
        batch = TenantBatch()
        for member in members:
            if self._context.stopped.is_set():
                raise JobCancelledError("The query was stopped.")
            for share in self._shares(member):
                if batch.is_full:
                    yield batch
                    batch = TenantBatch()
                batch.add(member, share)
        yield batch

    @contextmanager
    def rows(self, batch: TenantBatch) -> Iterator[DataFrame]:
        with ExitStack() as cleanups:
            frames = [self._pooled(layout, shares, cleanups) for layout, shares in batch.pools.items()]
            frames += [self._single(member, cleanups) for member in batch.singles]
            yield reduce(DataFrame.union, frames) if frames else self._nothing()

    def _shares(self, member: Member) -> Iterator[TenantTasks | None]:
        if not self._context.catalog.formats.named(member.tabular.format).pools_scans:
            yield None
            return
        with on_behalf_of(member):
            table = self._planner.open(member)
            planner = self._context.catalog.resources.planner
            yield from shares_of(
                planner, table, member.version, member.filter, self._own(member), member.name
            )

    def _own(self, member: Member) -> list[Column]:
        return [column for column in member.version.schema.columns if column.name in self._names]

    def _pooled(
        self, layout: FileLayout, shares: Sequence[tuple[Member, TenantTasks]], cleanups: ExitStack
    ) -> DataFrame:
        frame = read_pool(self._context, layout, shares, cleanups)
        return self._conformed(frame, TENANT.name, self._own(shares[0][0]), pooled_name)

    def _single(self, member: Member, cleanups: ExitStack) -> DataFrame:
        # The job as if it were this tenant's own, in the same session, and only until the batch ends.
        session = self._context.session
        inside = copy(self._context)
        inside.session = session
        inside.cleanups = cleanups
        inside.claim = replace(inside.claim, tenant=member.scope.tenant)
        with on_behalf_of(member):
            frame = in_spark(inside, self._planner.open(member)).read(member.version, matching=member.filter)
        return self._conformed(frame, sql.text(member.name), self._own(member), attrgetter("name"))

    def _nothing(self) -> DataFrame:
        return self._conformed(self._context.session.range(0), "''", (), pooled_name)

    def _conformed(
        self, frame: DataFrame, tenant: str, own: Sequence[Column], name_of: Callable[[Column], str]
    ) -> DataFrame:
        held = {column.name: (sql.name(name_of(column)), column.type) for column in own}
        held[TENANT.name] = (tenant, TENANT.type)
        values = []
        for column in self._columns:
            expression, own_type = held.get(column.name, ("NULL", None))
            values.append(f"{_widened(expression, own_type, column.type)} AS {sql.name(column.name)}")
        return frame.selectExpr(*values)


def _widened(expression: str, own: DataType | None, merged: DataType, depth: int = 0) -> str:
    """With no type of its own, the tenant lacks the column."""
    if own is None:
        return sql.cast("NULL", merged)
    if str(own) == str(merged):
        return expression
    if types.is_nested(merged):
        members = {member.name: member.type for member in types.children(own)}
        expression = sql.rebuild(
            expression,
            merged,
            depth,
            lambda inner, member: _widened(inner, members.get(member.name), member.type, depth + 1),
        )
    return sql.cast(expression, merged)
