"""Ends the jobs that no worker ends: those that wait for a source, and scans that have lost their use."""

from collections.abc import Mapping

from sqlalchemy import Connection

from catalog_store.capture.sources.postgres.model.progress import Request
from catalog_store.capture.sources.postgres.store import requests
from catalog_store.jobs.service import note_failure
from catalog_store.jobs.store import jobs
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import JobCancelledError, LakewardError
from catalog_store.model.records import UNFINISHED, JobState


def end_job(
    connection: Connection,
    job_id: str,
    *,
    result: Mapping[str, object] | None = None,
    error: LakewardError | None = None,
) -> None:
    """One that has ended stays as it is."""
    job = jobs.find(connection, None, job_id, lock=True)
    if job is None or job.state not in UNFINISHED:
        return
    if error is None:
        jobs.update(
            connection, job_id, state=JobState.SUCCEEDED, result=result, progress=1, finished_at=now_ms()
        )
    else:
        state = JobState.CANCELLED if isinstance(error, JobCancelledError) else JobState.FAILED
        ended = jobs.update(connection, job_id, state=state, error=error.to_record(), finished_at=now_ms())
        note_failure(connection, ended)


def fail_request(connection: Connection, request: Request, error: LakewardError) -> None:
    end_job(connection, request.job_id, error=error)
    if request.scan_id:
        end_job(
            connection, request.scan_id, error=JobCancelledError("Nobody waits for its checksums any more.")
        )
    requests.delete(connection, request)


def fail_requests(connection: Connection, source_id: str, error: LakewardError) -> None:
    for request, _ in requests.list_all(connection, source_id):
        fail_request(connection, request, error)
