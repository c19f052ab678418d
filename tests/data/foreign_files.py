"""Parquet files that other programs put into a table's folder."""

import io
import uuid
from pathlib import Path

import pyarrow.parquet as pq

# pyarrow gives a row group with such a text no bounds.
LONG_TEXT = "z" * 5000


def put_parquet(table, rows, minio=None, **options):
    """Returns the new file's URL."""
    url = f"{table.get()['location']}/mine/{uuid.uuid4().hex}.parquet"
    pq.write_table(rows, sink := io.BytesIO(), **options)
    if url.startswith("s3://"):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        minio.s3.put_object(Bucket=bucket, Key=key, Body=sink.getvalue())
    else:
        path = Path(url.removeprefix("file://"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sink.getvalue())
    return url
