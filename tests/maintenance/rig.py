"""The API in the test's process, where commits can be made to fail, and a real worker beside it.

Run as a module, this is that worker. Its vacuums go by a clock that the test sets, and its compactions spoil
a row of any table that asks for it.
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.servers import InProcess
from tests.support.services import ROOT

SPOILS_A_ROW = "test.spoils-a-row"
_CLOCK = "vacuum-time"


class Rig(InProcess):
    def __init__(self, folder):
        super().__init__(folder)
        environment = os.environ | self.environment | {"LAKEWARD_URL": self.url}
        with (self.folder / "worker.log").open("ab") as log:
            command = [sys.executable, "-m", __name__]
            self._worker = subprocess.Popen(command, env=environment, cwd=ROOT, stdout=log, stderr=log)

    def set_vacuum_time(self, now):
        (self.catalog.settings.data_dir / _CLOCK).write_text(str(now))

    def stop(self):
        self._worker.terminate()
        self._worker.wait(60)
        super().stop()


def _run_worker():
    from app.cli import worker_process
    from engine.maintenance import compact, vacuum

    arranged = compact.arranged

    def spoiling(rewriter, rows, *arguments):
        if SPOILS_A_ROW in rewriter.table.definition().properties:
            rows = rows.selectExpr("IF(id = 1, 0, id) AS id", "part")
        return arranged(rewriter, rows, *arguments)

    compact.arranged = spoiling
    vacuum.now_ms = lambda: int(Path(os.environ["LAKEWARD_DATA_DIR"], _CLOCK).read_text())
    worker_process.main()


if __name__ == "__main__":
    _run_worker()
