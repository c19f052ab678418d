"""Runs shared jobs in the test's own process, with each work called here and not in a Spark task."""

import pickle

from catalog_store.formats.base import NeedsSparkError
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.records import Lane
from engine.context import JobContext
from engine.handlers import Handlers
from engine.jobs.spark_handlers import HANDLERS

AN_HOUR_MS = 3_600_000


class SharedJobs:
    """`before_work` and `after_work` are called once each, around the next work."""

    def __init__(self, api):
        self.catalog, self.queue = api.catalog, api.catalog.job_queue
        self._handlers = Handlers(HANDLERS, api.catalog.resources.job_kinds, with_spark=True)
        self.before_work = self.after_work = None

    def run(self, work):
        before, after = self.before_work, self.after_work
        self.before_work = self.after_work = None
        if before:
            before(work)
        result = pickle.loads(pickle.dumps(work))()
        if after:
            after()
        return result

    def claim(self):
        return self.queue.claim_from(
            Ring(Lane.WRITE, is_shared=True), self._handlers.kinds_by_lane()[Lane.WRITE]
        )

    def run_next(self):
        """Run the next shared job, if there is one, and return it. One that needs Spark fails, and raises."""
        if (claim := self.claim()) is None:
            return None
        try:
            self.queue.succeed(claim, self._handlers.run(JobContext(self.catalog, None, self, claim)))
        except LakewardError as error:
            self.queue.fail(claim, error, again=False)
        except NeedsSparkError as error:
            self.queue.fail(claim, LakewardError(str(error)), again=False)
            raise
        return claim.job

    def run_all(self):
        while self.run_next():
            pass

    def flush(self):
        """Flush every backlog, making its table first if need be."""
        for _ in range(2):
            self.catalog.capture.scheduler.run(now_ms() + AN_HOUR_MS)
            self.run_all()
        self.catalog.capture.scheduler.run(now_ms())

    def write(self, table, rows, **parameters):
        """Upload rows, run their job, and return the response to the caller."""
        accepted = table.send("POST", "rows", json=rows, params={"wait": 0, **parameters})
        assert accepted.status_code == 202, accepted.text
        self.run_all()
        return table.finish(accepted)
