"""Settings for JVMs that live for minutes and whose tables have a few rows."""

import sys

JAVA_OPTIONS = (
    # The quick compiler and the simple collector leave the second core to the other tests.
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UseSerialGC",
    # Spark loads some 20,000 classes. Do not verify each, nor collect the whole heap whenever their space grows.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:MetaspaceSize=400m",
    # Fewer page faults, which are dear in a virtual machine.
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
)

SPARK_CONF = {
    # Compiling a job's expressions costs more than interpreting them for a few rows.
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    # More than one, so that rows are still spread over tasks.
    "spark.sql.shuffle.partitions": "2",
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.broadcast.compress": "false",
    # Spark describes each plan for a UI that is turned off.
    "spark.sql.ui.explainMode": "simple",
}

# For the environment of a worker that is to run Spark as users do.
DEFAULT_SPARK = {"LAKEWARD_SPARK_CONF": "{}"}
