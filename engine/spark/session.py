"""The worker's one JVM."""

import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pyspark.sql import SparkSession

from catalog_store.model.settings import CoreSettings
from engine.spark.compiled import STAND_INS_CLASS, ensure_compiled
from engine.spark.environment import java_environment, replaced_environment
from engine.spark.java_names import remember_names

T = TypeVar("T")
R = TypeVar("R")

_SHIPPED = ("catalog_store", "engine")
_EXTENSIONS = (
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
)
_COLLECTOR = re.compile(r"-XX:\+Use\w+GC\b")
_TASK_THREAD = re.compile(r"Executor task launch worker for task .* in stage ([0-9]+)\.")
# A matcher's own frames are below those that read its text.
_TOP_FRAMES = 8


@dataclass(frozen=True, slots=True)
class BusyThread:
    # That of the task that it runs, if it runs one.
    stage: int | None
    # Whether it is inside a regular expression.
    is_matching: bool


def spark_options(settings: CoreSettings, jars: Sequence[Path], scratch: Path) -> dict[str, str]:
    log_settings = files("engine") / "log4j2.properties"
    java_options = [f'-Dlog4j2.configurationFile="{log_settings}"', "-Duser.timezone=UTC", "-Xss8m"]
    # Java refuses to start with two collectors.
    if not _COLLECTOR.search(f"{settings.spark_conf} {java_environment()}"):
        # Jobs care for throughput, not for pauses, and a small query takes a fifth less time than under G1.
        java_options.append("-XX:+UseParallelGC")
    options = {
        "spark.master": settings.spark_master,
        "spark.app.name": "lakeward",
        "spark.driver.memory": settings.spark_memory,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.defaultJavaOptions": " ".join(java_options),
        "spark.driver.maxResultSize": "256m",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "unused"),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.extensions": ",".join(_EXTENSIONS),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # A draft log has one writer. See `engine.formats.delta.mounts`.
        "spark.delta.logStore.viewfs.impl": "io.delta.storage.S3SingleDriverLogStore",
        # So that a draft's constraint sees empty text in a partition column before it becomes null.
        "spark.databricks.delta.convertEmptyToNullForStringPartitionCol": "false",
        # Other writers compute a generated partition in their own time zones.
        "spark.databricks.delta.generatedColumn.partitionFilterOptimization.enabled": "false",
        "spark.sql.timeType.enabled": "true",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.caseSensitive": "true",
        # Otherwise `${env:…}` in a column's name would be expanded.
        "spark.sql.variable.substitute": "false",
        # Otherwise a table that is not found would be tried as a path.
        "spark.sql.runSQLOnFiles": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.scheduler.mode": "FAIR",
        # A pattern that overflows a task's stack fails that job, not the JVM.
        "spark.executor.killOnFatalError.depth": "0",
        "spark.task.reaper.enabled": "true",
        "spark.task.reaper.killTimeout": "10s",
        "spark.task.reaper.threadDump": "false",
        # Broadcast tables hold storage clients until a collection finds them.
        "spark.cleaner.periodicGC.interval": "2min",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.ui.retainedJobs": "100",
        "spark.ui.retainedStages": "100",
        "spark.ui.retainedTasks": "1000",
        "spark.sql.ui.retainedExecutions": "10",
    }
    if settings.spark_is_local:
        options |= {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.python.daemon.module": "engine.spark.daemon",
            "spark.hadoop.fs.s3a.buffer.dir": str(scratch / "uploads"),
            # Each stage and each scan sets aside one such block.
            "spark.broadcast.blockSize": "256k",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
        }
    else:
        options["spark.jars"] = ",".join(jar.as_uri() for jar in jars)
    # Without ours, files would get the wrong types.
    plugins = filter(None, (STAND_INS_CLASS, settings.spark_conf.get("spark.plugins")))
    return options | settings.spark_conf | {"spark.plugins": ",".join(plugins)}


class Spark:
    def __init__(self, settings: CoreSettings, jars: Sequence[Path], scratch: Path) -> None:
        if settings.spark_is_local:
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        self._is_local = settings.spark_is_local
        self._scratch = scratch
        folder = jars[0].parent if os.access(jars[0].parent, os.W_OK) else scratch
        jars = [*jars, ensure_compiled(STAND_INS_CLASS, jars, folder)]
        environment = java_environment(on_cluster=not settings.spark_is_local)
        if settings.spark_is_local:
            environment["PYSPARK_PYTHON"] = sys.executable
        with replaced_environment(environment):
            self.root = SparkSession.builder.config(
                map=dict(spark_options(settings, jars, scratch))
            ).getOrCreate()
        self._context = self.root.sparkContext
        gateway: Any = self._context._gateway
        self.jvm = gateway.jvm
        self._process: subprocess.Popen[bytes] = gateway.proc
        # Otherwise Hadoop puts a checksum file beside each local file, which no other reader uses.
        local_files = self.jvm.org.apache.hadoop.fs.FileSystem.getLocal(
            self._context._jsc.hadoopConfiguration()
        )
        local_files.setWriteChecksum(False)
        self._context.setLogLevel("ERROR")
        remember_names(self.jvm)
        self._properties = cache(self._as_properties)
        self._defaults = self._as_properties(self.root.newSession().conf.getAll.items())
        self._idle: list[SparkSession] = []

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def survives(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self.alive

    def warm_up(self) -> None:
        """A first query takes seconds longer than the next, so it should not be a user's."""
        self.root.range(100).groupBy("id").count().orderBy("id").limit(1).toArrow()

    @contextmanager
    def session_for(
        self, group: str, pool: str, *, may_keep: Callable[[], bool] | None = None
    ) -> Iterator[SparkSession]:
        """A session that has nothing of another job's: no catalog with its token, no view and no setting.

        With `may_keep` it can be one that was used before, and it is used again if that returns true at the end.
        """
        try:
            session = self._idle.pop() if may_keep else self.root.newSession()
        except IndexError:
            session = self.root.newSession()
        sessions = self.jvm.org.apache.spark.sql.classic.SparkSession
        sessions.setActiveSession(session._jsparkSession)
        self._join(group, pool)
        try:
            yield session
        finally:
            sessions.clearActiveSession()
        if may_keep and may_keep():
            self._wipe(session)
            self._idle.append(session)

    def configure(self, session: SparkSession, options: Mapping[str, str]) -> None:
        """Set options that many jobs share, in one call to the JVM."""
        session._jconf.setConf(self._properties(tuple(options.items())))

    def strings(self, values: Sequence[str]) -> Any:
        """Return a Java array."""
        gateway: Any = self._context._gateway
        array = gateway.new_array(self.jvm.java.lang.String, len(values))
        for place, value in enumerate(values):
            array[place] = value
        return array

    def _wipe(self, session: SparkSession) -> None:
        state = session._jsparkSession.sessionState()
        state.catalog().clearTempTables()
        state.catalogManager().reset()
        conf = state.conf()
        conf.clear()
        conf.setConf(self._defaults)

    def _as_properties(self, options: Iterable[tuple[str, str]]) -> Any:
        properties = self.jvm.java.util.Properties()
        for key, value in options:
            properties.setProperty(key, value)
        return properties

    def ship_code(self) -> None:
        """Send our packages to a cluster's executors, whose Python then needs only our libraries."""
        if self._is_local:
            return
        self._scratch.mkdir(parents=True, exist_ok=True)
        archive = self._scratch / "lakeward.zip"
        with zipfile.ZipFile(archive, "w") as packed:
            for package in _SHIPPED:
                folder = Path(str(files(package)))
                for source in folder.rglob("*.py"):
                    packed.write(source, source.relative_to(folder.parent))
        self._context.addPyFile(str(archive))

    def map_in_tasks(self, function: Callable[[T], R], items: Sequence[T], group: str, pool: str) -> list[R]:
        """Run one Spark job, with a task in an executor's Python for each item."""
        self._join(group, pool)
        return self._context.parallelize(items, len(items)).map(function).collect()

    def _join(self, group: str, pool: str) -> None:
        self._context.setJobGroup(group, group, interruptOnCancel=True)
        self._context.setLocalProperty("spark.scheduler.pool", pool)

    def cancel(self, group: str) -> set[int]:
        """Returns the stages that were told to stop."""
        stages = self._stages(group)
        self._context._jsc.sc().cancelJobGroupAndFutureJobs(group)
        return stages

    def progress(self, group: str) -> float:
        """The share of tasks done, of those that Spark has planned so far."""
        tracker = self._context.statusTracker()
        known = [info for stage in self._stages(group) if (info := tracker.getStageInfo(stage))]
        return sum(info.numCompletedTasks for info in known) / (1 + sum(info.numTasks for info in known))

    def busy_threads(self) -> list[BusyThread]:
        """Return this JVM's threads that are running. An idle one still has the name of its last task."""
        management = self.jvm.java.lang.management.ManagementFactory.getThreadMXBean()
        busy = []
        for thread in management.dumpAllThreads(False, False, _TOP_FRAMES):
            heading, _, frames = thread.toString().partition("\n")
            if " RUNNABLE" in heading:
                task = _TASK_THREAD.search(heading)
                busy.append(BusyThread(int(task[1]) if task else None, "java.util.regex." in frames))
        return busy

    def has_shut_down(self) -> bool:
        """Whether Spark has stopped inside a JVM that lives on, as when its scheduler ran out of memory."""
        return bool(self._context._jsc.sc().isStopped())

    def kill(self) -> None:
        """Nothing in the JVM is worth saving, and a task that ignores interrupts would hold up a clean stop."""
        # Or PySpark would print a traceback when its connection from the JVM ends.
        accumulators: Any = self._context._accumulatorServer
        accumulators.handle_error = lambda *_: None
        self._process.kill()
        self._process.wait()

    def _stages(self, group: str) -> set[int]:
        tracker = self._context.statusTracker()
        jobs = (tracker.getJobInfo(job_id) for job_id in tracker.getJobIdsForGroup(group))
        return {stage for job in jobs if job for stage in job.stageIds}
