"""What the API and the queue add to Spark's own time, for a load and a query."""

import io
import random
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from benchmarks.report import duration, heading, row, timed
from catalog_store.settings import read_settings
from engine.spark.jars import ensure_jars
from engine.spark.session import Spark
from tests.support.servers import Server

_ROWS = 1_000_000
_WARM_UP = 4
_ROUNDS = 7
_QUERY = {
    "filter": {"amount": {"$gte": 500}},
    "group_by": ["country"],
    "aggregate": {"n": {"$count": "*"}, "units": {"$sum": "units"}},
    "sort": ["country"],
}


def _orders() -> bytes:
    chance = random.Random(0)
    buffer = io.BytesIO()
    columns = {
        "id": range(_ROWS),
        "country": chance.choices([f"country-{n}" for n in range(40)], k=_ROWS),
        "customer": [f"customer-{chance.randrange(200_000)}" for _ in range(_ROWS)],
        "units": chance.choices(range(1, 20), k=_ROWS),
        "amount": [round(chance.uniform(1, 1000), 2) for _ in range(_ROWS)],
    }
    pq.write_table(pa.table(columns), buffer, row_group_size=_ROWS // 4)
    return buffer.getvalue()


def run(folder: Path) -> None:
    (file := folder / "orders.parquet").write_bytes(content := _orders())
    with ExitStack() as stack:
        server = Server(folder)
        stack.callback(server.stop)
        settings = read_settings()
        spark = Spark(settings, ensure_jars(settings), folder / "spark")
        stack.callback(spark.kill)
        bare = spark.root
        bare.conf.set("spark.sql.catalog.bare", "org.apache.iceberg.spark.SparkCatalog")
        bare.conf.set("spark.sql.catalog.bare.type", "hadoop")
        bare.conf.set("spark.sql.catalog.bare.warehouse", str(folder / "bare"))
        bare.read.parquet(str(file)).writeTo("bare.db.orders").create()
        table = server.operator.new_tenant().table("orders")
        upload = {"data": content, "headers": {"Content-Type": "application/vnd.apache.parquet"}}
        table.post("rows?create=true", **upload)

        def bare_query() -> object:
            groups = bare.table("bare.db.orders").where("amount >= 500").groupBy("country")
            found = groups.agg(F.count("*").alias("n"), F.sum("units").alias("units")).orderBy("country")
            return [found_row.asDict() for found_row in found.collect()]

        heading("work", "through the API", "bare PySpark", "ratio", "ratio, less 100 ms")
        _compare(
            "a filtered aggregate of 1,000,000 rows", lambda: table.query(**_QUERY)["rows"], bare_query, 4
        )
        _compare(
            "a load of 1,000,000 rows from Parquet",
            lambda: table.post("rows", **upload) and None,
            lambda: bare.read.parquet(str(file)).writeTo("bare.db.orders").append(),
            1,
        )
        if table.query(**_QUERY)["rows"] != bare_query():
            raise SystemExit("The two tables differ after the loads.")


def _compare(work: str, ours: Callable[[], object], bare: Callable[[], object], repeat: int) -> None:
    rounds = [(timed(ours), timed(bare)) for _ in range((_WARM_UP + _ROUNDS) * repeat)][_WARM_UP * repeat :]
    if any(our_result != its_result for (_, our_result), (_, its_result) in rounds):
        raise SystemExit("The results differ.")
    our_time, its_time = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    ratios = (f"{(our_time - allowance) / its_time:.2f}×" for allowance in (0, 0.1))
    row(work, duration(our_time), duration(its_time), *ratios)
