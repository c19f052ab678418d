import pytest

from tests.fleet.fleets import ORDERS, Fleet, orders
from tests.storage.buckets import minio_storage

pytestmark = pytest.mark.long


def test_spark_reads_two_tenants_in_one_statement_and_cannot_write(s3_api, minio, attach_spark):
    fleet = Fleet(s3_api)
    fleet.add("a", ORDERS, orders(1, 2))
    fleet.add("b", ORDERS, orders(2, 3), storage=minio_storage(minio))
    a, b = (f"fleet.`{fleet.name(suffix)}`.db.{fleet.table}" for suffix in "ab")
    sql = attach_spark(fleet.analyst, "--tenant", "fleet")
    assert sql(f"SELECT 'a', sum(amount) FROM {a} UNION ALL SELECT 'b', sum(amount) FROM {b}") == [
        ("a", 30),
        ("b", 50),
    ]
    with pytest.raises(Exception, match="The warehouse fleet is read-only"):
        sql(f"ALTER TABLE {a} ADD COLUMN more int")
