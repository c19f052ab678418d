"""The flights of 2013 from New York, unpartitioned and in the order that they were recorded."""

import pyarrow as pa
import pyarrow.csv

from tests.data.test_flights import read_flights
from tests.maintenance.tables import Writer

FILES = 64
ROWS = 336_776
NARROW_RANGES = {
    "dep_delay": [{"$gte": low, "$lt": low + 3} for low in (-8, -2, 10, 60)],
    "distance": [{"$gte": low, "$lt": low + 30} for low in (200, 720, 1060, 2460)],
    "tailnum": [{"$gte": f"N{low}", "$lt": f"N{low + 1}"} for low in (14, 35, 56, 83)],
}


def load_flights(tenant, table_format):
    options = pyarrow.csv.ConvertOptions(null_values=["NA"], strings_can_be_null=True)
    rows = pyarrow.csv.read_csv(pa.BufferReader(read_flights()), convert_options=options)
    columns = {field.name: str(field.type) for field in rows.schema} | {"time_hour": "timestamptz"}
    table = tenant.new_table(columns, format=table_format)
    table.put("maintenance", {"compaction": {"enabled": False}})
    writer, size = Writer(table), -(-ROWS // FILES)
    for start in range(0, ROWS, size):
        writer.append(rows.slice(start, size))
    return table


def cluster(table, strategy, columns):
    """Into as many files as there were at first."""
    target = table.get()["size_bytes"] // FILES
    return table.post("compact", {"strategy": strategy, "columns": columns, "target_file_size_bytes": target})


def files_planned(table, column):
    """For each of the column's narrow ranges."""
    return [len(table.files(filter={column: narrow})) for narrow in NARROW_RANGES[column]]
