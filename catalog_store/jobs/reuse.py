"""Jobs with the same `reuse_key` give the same result. One runs at a time, and its success ends all that wait."""

from typing import Any

from sqlalchemy import Connection

from catalog_store.jobs.store import jobs
from catalog_store.model.records import Job, JobState


def reused_result(earlier: Job, job: Job) -> dict[str, Any]:
    """What the job has noted of its own, such as the format that it was asked in, stays."""
    result = earlier.result or {}
    return {**result, **(job.result or {}), "stats": {**result["stats"], "cached": True}}


def finish_equal_jobs(connection: Connection, finished: Job) -> list[Job]:
    waiting = jobs.lock_queued_with(connection, finished.reuse_key) if finished.reuse_key else []
    for job in waiting:
        jobs.update(
            connection,
            job.id,
            state=JobState.SUCCEEDED,
            result=reused_result(finished, job),
            error=None,
            progress=1,
            finished_at=finished.finished_at,
        )
    return waiting
