"""Lets jobs into the worker, and keeps the others out while one runs alone.

All jobs share one heap, so the job that meets a full one need not be the job that filled it. Each that did runs
again alone, and only one that fails then is blamed.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Condition, Lock

from catalog_store.jobs.queue import Claim

# How long a suspect waits for the running jobs to end, and how long it then keeps new ones out. Without a limit,
# one long job would stop every tenant. The limit grows each time that the job fails in company.
_FIRST_TURN_SECONDS = 30.0
_TURN_GROWTH = 4


@dataclass(eq=False)
class Ticket:
    """A claimed job's place in the worker."""

    claim: Claim
    # Whether another job has used Spark while this one did.
    had_company: bool = False

    @property
    def is_suspect(self) -> bool:
        return self.claim.suspicions > 0


class Admission:
    def __init__(self, first_turn_seconds: float = _FIRST_TURN_SECONDS) -> None:
        self._first_turn_seconds = first_turn_seconds
        self._claiming = Lock()
        self._changed = Condition()
        self._inside: set[Ticket] = set()
        self._suspect: Ticket | None = None
        self._closed_until = 0.0

    def admit(self, claim_next: Callable[[], Claim | None]) -> Ticket | None:
        """Claim a job, unless it is a suspect's turn. The jobs that wait stay queued, for any worker to take."""
        with self._claiming:
            if time.monotonic() < self._closed_until or (claim := claim_next()) is None:
                return None
            ticket = Ticket(claim)
            with self._changed:
                if ticket.is_suspect:
                    self._suspect = ticket
                    self._closed_until = float("inf")
                else:
                    self._enter(ticket)
            return ticket

    def wait_for_turn(self, ticket: Ticket) -> None:
        """Hold a suspect until the other jobs have ended. Any other job starts at once."""
        if not ticket.is_suspect:
            return
        seconds = self._first_turn_seconds * _TURN_GROWTH ** (ticket.claim.suspicions - 1)
        with self._changed:
            self._changed.wait_for(lambda: not self._inside, seconds)
            self._enter(ticket)
            self._closed_until = time.monotonic() + seconds

    def leave(self, ticket: Ticket) -> None:
        with self._changed:
            self._inside.discard(ticket)
            if self._suspect is ticket:
                self._suspect = None
                self._closed_until = 0.0
            self._changed.notify_all()

    def _enter(self, ticket: Ticket) -> None:
        self._inside.add(ticket)
        if len(self._inside) > 1:
            for job in self._inside:
                job.had_company = True
