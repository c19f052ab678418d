"""Someone else's Spark, with Delta's runtime as it comes. It reads `{conf, raced, statements}` as JSON."""

import json
import os
import sys

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from catalog_store.settings import read_settings
from engine.spark.jars import ensure_jars


def race(session, path):
    """Creates a file as Delta's S3 log store does, while another writer gets there first."""
    conf = session._jsparkSession.sessionState().newHadoopConf()
    file = session._jvm.org.apache.hadoop.fs.Path(path)
    slow, quick = (file.getFileSystem(conf).create(file, False) for _ in range(2))
    quick.close()
    try:
        slow.close()
    except Py4JJavaError:
        return "refused"
    return "overwritten"


if __name__ == "__main__":
    request = json.load(sys.stdin)
    options = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, ensure_jars(read_settings()))),
        "spark.ui.enabled": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    session = SparkSession.builder.config(map=options | request["conf"]).getOrCreate()
    answers = [session.sql(statement).collect() for statement in request["statements"]]
    print(json.dumps([answers[-1], request["raced"] and race(session, request["raced"])]))
