"""Finds whose files made a scan of many tenants fail, by reading half of them at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from catalog_store.fleet.planning import Member, blamed
from catalog_store.model.errors import DamagedTableError, InvalidInputError, LakewardError, TooLargeError
from engine.context import JobContext
from engine.jobs.fleet.batches import BatchReader, TenantBatch
from engine.spark import failures


@contextmanager
def naming_the_tenant(context: JobContext, reader: BatchReader, batch: TenantBatch) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_the_querys_fault = isinstance(failures.explain(error), InvalidInputError | TooLargeError)
        if failures.causes(error) and not is_the_querys_fault:
            suspect = find_failing_tenant(reader, list(batch.members.values()))
            _raise_if_unreadable(context, reader, suspect)
        raise


def find_failing_tenant(reader: BatchReader, suspects: Sequence[Member]) -> Sequence[Member]:
    """Narrow the suspects down to the first that cannot be read, or else the last."""
    while len(suspects) > 1:
        first = suspects[: len(suspects) // 2]
        second = suspects[len(suspects) // 2 :]
        suspects = first if _failure(reader, first) else second
    return suspects


def _raise_if_unreadable(context: JobContext, reader: BatchReader, suspects: Sequence[Member]) -> None:
    if suspects and (error := _failure(reader, suspects)) and not context.stopped.is_set():
        explained = failures.explain(error)
        if type(explained) is LakewardError:
            structlog.get_logger().warning("table unreadable", causes=failures.causes(error), exc_info=error)
            explained = DamagedTableError(
                "Spark cannot read a file of the table. The worker's log has the cause, under the job's id."
            )
        raise blamed(explained, suspects[0].name) from error


def _failure(reader: BatchReader, members: Sequence[Member]) -> Exception | None:
    try:
        for batch in reader.batches(members):
            with reader.rows(batch) as rows:
                rows.write.format("noop").mode("append").save()
    except Exception as error:
        if not failures.causes(error):
            raise
        return error
    return None
