"""One life of the Spark worker. Its supervisor starts another when it ends."""

import gc
import os
import signal
import sys
import tempfile
from pathlib import Path
from threading import Thread

from app.cli.jvm_log import relay_jvm_log
from app.cli.supervisor import stop_on_signal, when_orphaned
from catalog_store.logs import configure_logs
from catalog_store.services import Catalog
from catalog_store.settings import read_settings
from engine.spark.jars import ensure_jars
from engine.spark.session import Spark
from engine.worker import Worker


def main() -> None:
    settings = read_settings()
    if sys.stderr.isatty():
        relay_jvm_log()
    configure_logs(settings.log_level)
    # A flush holds a few objects for each event, which the default would have scanned again and again.
    gc.set_threshold(100_000)
    # Until there are jobs to hand back, a signal may simply end the process. The JVM follows it.
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="spark-", ignore_cleanup_errors=True) as scratch:
        spark = Spark(settings, ensure_jars(settings), Path(scratch))
        stop = stop_on_signal()
        Thread(target=spark.warm_up, daemon=True).start()
        Worker(Catalog(settings), spark, stop).run()
    # PySpark's exit handlers would try to reach the JVM.
    os._exit(0)


if __name__ == "__main__":
    main()
