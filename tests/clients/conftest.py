import os
from collections import Counter
from importlib.resources import files

import pytest
from flask import request, request_finished
from pyspark import SparkContext
from pyspark.sql import SparkSession

from catalog_store.settings import read_settings
from engine.spark.jars import ICEBERG_JARS, ensure_jars
from tests.clients.engines import spark_arguments
from tests.conftest import REMOTE
from tests.support.quick_spark import SPARK_CONF
from tests.support.servers import InProcess


@pytest.fixture
def tenant(s3_api):
    return s3_api.operator.new_tenant()


@pytest.fixture
def calls(s3_api):
    """Counts the answers that Flask gives, as `POST plan 200`: the method, the route's last word and the status."""
    counts = Counter()

    def count(_app, response):
        word = str(request.url_rule).rpartition("/")[2].strip("<>")
        counts[f"{request.method} {word} {response.status_code}"] += 1

    with request_finished.connected_to(count, s3_api.app):
        yield counts


@pytest.fixture(scope="session")
def spark(shared, tmp_path_factory):
    api, folder = shared(InProcess, REMOTE), tmp_path_factory.mktemp("spark")
    packages, printed = spark_arguments(api.operator.new_tenant())
    jars = ensure_jars(read_settings(), ICEBERG_JARS)
    assert [jar.name for jar in jars] == [
        "{1}-{2}.jar".format(*one.split(":")) for one in packages.split(",")
    ]
    java_options = [
        f'-Dlog4j2.configurationFile="{files("engine") / "log4j2.properties"}"',
        # If no endpoint were vended, the SDK would turn to AWS. This keeps such a failure on loopback.
        f"-Daws.endpointUrl={api.url}",
    ]
    options = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.extraJavaOptions": " ".join(java_options),
        "spark.local.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.extensions": printed["spark.sql.extensions"],
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "unused"),
    }
    session = SparkSession.builder.config(map=options | SPARK_CONF).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    yield session
    gateway = SparkContext._gateway
    session.stop()
    gateway.shutdown()
    gateway.proc.kill()
    gateway.proc.wait()
    SparkContext._gateway = SparkContext._jvm = None


@pytest.fixture
def attach_spark(spark):
    """Gives a function that runs SQL as the tenant and returns the rows, sorted."""

    def attach(tenant, *options, **catalog_properties):
        # A session keeps the first configuration of a catalog's name, so each configuration gets its own.
        session = spark.newSession()
        printed = spark_arguments(tenant, *options)[1]
        del printed["spark.sql.extensions"]
        prefix = f"spark.sql.catalog.{printed['spark.sql.defaultCatalog']}"
        for key, value in (printed | {f"{prefix}.{k}": v for k, v in catalog_properties.items()}).items():
            session.conf.set(key, value)

        def frame(statement):
            spark._jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(session._jsparkSession)
            return session.sql(statement)

        def sql(statement):
            return sorted(map(tuple, frame(statement).collect()))

        sql.frame = frame
        return sql

    return attach
