"""Finds the events that make a flush fail, by flushing fewer at a time."""

from dataclasses import dataclass

from catalog_store.model import errors
from catalog_store.model.errors import LakewardError

# These say something of the storage, the tenant, the table or the job, and nothing of an event.
_NOT_BY_AN_EVENT = (
    errors.ForbiddenError,
    errors.NotFoundError,
    errors.AlreadyExistsError,
    errors.DamagedTableError,
    errors.JobCancelledError,
    errors.CommitStateUnknownError,
)
# After so many events in a row have each failed alone, twice as many are tried and given up each time.
_SINGLE_STRIKES = 3
_MOST_DOUBLINGS = 20


def may_be_caused_by_an_event(error: LakewardError) -> bool:
    if isinstance(error, errors.SparkStoppedError):
        return True
    return not error.retryable and not isinstance(error, _NOT_BY_AN_EVENT)


@dataclass(frozen=True, slots=True)
class Narrowing:
    # The most events that the next flush takes, or None for no limit.
    event_limit: int | None = None
    # How many flushes in a row have ended as dead letters.
    strikes: int = 0

    def gives_up(self, events: int) -> bool:
        """Whether the events of a flush that has just failed become dead letters."""
        return events == 1 or self.strikes > 0

    def after_failure(self, events: int) -> "Narrowing":
        if not self.gives_up(events):
            return Narrowing(events // 2)
        # Otherwise a backlog in which every event fails would take a job for each.
        doublings = min(max(0, self.strikes + 2 - _SINGLE_STRIKES), _MOST_DOUBLINGS)
        return Narrowing(2**doublings, self.strikes + 1)

    def after_success(self, backlog: int) -> "Narrowing":
        if self.event_limit is None or 2 * self.event_limit >= backlog:
            return Narrowing()
        return Narrowing(2 * self.event_limit)
