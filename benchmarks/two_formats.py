"""Whether Iceberg's and Delta's jars both write to MinIO from one JVM, and which jars that takes.

Hadoop's S3 file system runs on the SDK inside Iceberg's AWS bundle, given the two modules that the bundle lacks.
"""

from contextlib import ExitStack
from pathlib import Path

from benchmarks.report import heading, row
from catalog_store.model.settings import Settings
from engine.jars import WORKER_JARS, Jar, ensure_jars
from engine.spark import Spark
from tests.support.servers import Server
from tests.support.services import Minio

_ROWS = 1000
_DELTA_JARS = (
    Jar(
        "io.delta:delta-spark_4.1_2.13:4.4.1",
        "ef0e152d6f43a22a4fed7b65a1b7508cee1e20a70f7d301fb53c6a9225e1b979",
    ),
    Jar("io.delta:delta-storage:4.4.1", "f585818d646cb3625b305270ec24f3e6f0b6ea63ed9bac1ae8f340f8faaeae8f"),
    Jar(
        "io.delta:delta-kernel-api:4.4.1", "19c93b5e6740bb3001d3deca0b8c3fa5470197c520ffa36ffa58df98e91ae459"
    ),
    Jar(
        "io.delta:delta-kernel-defaults:4.4.1",
        "329995bbc9b2e5d74a9a7c9e968574c1e438bbb183aaf1b2c629a87ce8558fe2",
    ),
    Jar(
        "io.delta:delta-kernel-unitycatalog:4.4.1",
        "4d92b9248f8a5f9b3043fea2bb7666f0db26f5491e279c30868280be35450368",
    ),
    Jar(
        "org.apache.hadoop:hadoop-aws:3.4.2",
        "d2d24e6b715b5656b9d238bf13b6682a07e2004dd36aad74a73aeb854319f4d9",
    ),
    Jar(
        "software.amazon.awssdk:s3-transfer-manager:2.54.17",
        "7bef0ea4efd5e0860bab63e08317040951edb51b72a5be734284c28b8324ab87",
    ),
    Jar(
        "software.amazon.awssdk:apache-client:2.54.17",
        "0b00ae3d55c3d1213ca47b5651dc4c2a0080fc9b6192dde3d53c3da6c1811bcb",
    ),
)
_EXTENSIONS = (
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
)


def run(folder: Path) -> None:
    with ExitStack() as stack:
        minio = Minio()
        stack.callback(minio.remove)
        server = Server(folder, minio.new_warehouse(), ["--no-worker"])
        stack.callback(server.stop)
        tenant = server.operator.new_tenant()
        options = {
            "spark.sql.extensions": ",".join(_EXTENSIONS),
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.databricks.delta.snapshotPartitions": "2",
            "spark.hadoop.fs.s3a.endpoint": minio.endpoint,
            "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
            "spark.hadoop.fs.s3a.path.style.access": "true",
            "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "spark.hadoop.fs.s3a.access.key": minio.access_key,
            "spark.hadoop.fs.s3a.secret.key": minio.secret_key,
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.lake.type": "rest",
            "spark.sql.catalog.lake.uri": server.url,
            "spark.sql.catalog.lake.token": tenant.token,
        }
        settings = Settings(spark_conf=options)
        spark = Spark(settings, ensure_jars(settings, (*WORKER_JARS, *_DELTA_JARS)), folder)
        stack.callback(spark.root.stop)
        session, delta_path = spark.root, f"s3a://{minio.new_bucket()}/delta"
        session.range(_ROWS).writeTo("lake.db.numbers").create()
        session.table("lake.db.numbers").write.format("delta").save(delta_path)
        session.read.format("delta").load(delta_path).writeTo("lake.db.numbers").append()
        heading("format", "rows written", "rows read back")
        row("Delta, from Iceberg", _ROWS, len(session.read.format("delta").load(delta_path).collect()))
        row("Iceberg, then again from Delta", 2 * _ROWS, len(session.table("lake.db.numbers").collect()))
