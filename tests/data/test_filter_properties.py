"""Spark's answers against a plain evaluation of MongoDB's rules, on generated tables and filters."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
import pytest

from tests.data.formats import type_in
from tests.sharing.tables import use_spark
from tests.support.filter_oracle import matches
from tests.support.generated import (
    COLUMN_TYPES,
    COLUMNS,
    PARTITIONINGS,
    random_filter,
    random_rows,
    to_json_row,
)

SPECS_PER_TABLE = 3
ROWS_PER_WRITE = 12
FILTERS_PER_TABLE = 20
DELTA_DELETES = 6
GROUPS = [
    PARTITIONINGS[start : start + SPECS_PER_TABLE] for start in range(0, len(PARTITIONINGS), SPECS_PER_TABLE)
]
# A Delta table keeps one.
DELTA_SPECS = [["flag", "month(ts)"], ["price", "score", "wall"]]


def ids_in(path):
    with Path(path.removeprefix("file:")).open("rb") as file:
        return pq.ParquetFile(file).read(["id"])["id"].to_pylist()


def new_table(tenant, partition_by=()):
    columns = [column | {"type": type_in(tenant.format, column["type"])} for column in COLUMNS]
    definition = {
        "name": "generated",
        "format": tenant.format,
        "columns": columns,
        "partition_by": partition_by,
    }
    tenant.post("namespaces/db/tables", definition)
    return tenant.table("generated")


@pytest.mark.parametrize(
    ("table_format", "seed"),
    [
        ("iceberg", 0),
        *(pytest.param("iceberg", seed, marks=pytest.mark.exhaustive) for seed in range(1, len(GROUPS))),
        *(pytest.param("delta", seed, marks=pytest.mark.exhaustive) for seed in range(len(DELTA_SPECS))),
    ],
)
def test_spark_and_the_planner_agree_with_the_rules_across_evolved_specs(local_server, table_format, seed):
    rng, rows, tenant = Random(seed), [], local_server.operator.new_tenant(table_format=table_format)
    specs = GROUPS[seed] if table_format == "iceberg" else [DELTA_SPECS[seed]] * SPECS_PER_TABLE
    table = new_table(tenant, specs[0])
    for partition_by in specs:
        table.put("partition-spec", {"partition_by": partition_by})
        batch = random_rows(rng, ROWS_PER_WRITE, first_id=len(rows))
        # Arrow tasks have tests of their own.
        with use_spark(table) if table_format == "iceberg" else nullcontext():
            table.write([to_json_row(row) for row in batch])
        rows += batch
    sources = tuple(field.rstrip(")").replace("(", " ").split()[-1] for spec in specs for field in spec)
    filters = [random_filter(rng, rows, favoured=sources) for _ in range(FILTERS_PER_TABLE)]

    with ThreadPoolExecutor(2) as pool:
        answers = list(
            pool.map(lambda document: tenant.table(table.name).query(select=["id"], filter=document), filters)
        )
    for document, answer in zip(filters, answers, strict=True):
        expected = [row["id"] for row in rows if matches(document, row, COLUMN_TYPES)]
        assert sorted(row["id"] for row in answer["rows"]) == expected, document
    contents = {file["path"]: ids_in(file["path"]) for file in table.files()}
    planned = [table.files(filter=document) for document in filters]
    for document, answer, files in zip(filters, answers, planned, strict=True):
        assert {row["id"] for row in answer["rows"]} <= {
            n for file in files for n in contents[file["path"]]
        }, document
    assert any(0 < answer["stats"]["files_scanned"] < len(contents) for answer in answers)
    assert any(0 < len(files) < len(contents) for files in planned)

    # A delete may drop whole files by their statistics alone, which is another way to be wrong.
    for document in filters[: None if table_format == "iceberg" else DELTA_DELETES]:
        kept = [row for row in rows if not matches(document, row, COLUMN_TYPES)]
        if len(rows) > len(kept) >= 2 * ROWS_PER_WRITE:
            table.post("rows/delete", {"filter": document})
            rows = kept
    assert table.ids() == [row["id"] for row in rows]


def test_lists_too_long_to_spell_out_match_as_short_ones_do(tenant):
    rng, table = Random(7), new_table(tenant)
    rows = [row for start in range(0, 30, 5) for row in random_rows(rng, 5, first_id=start)]
    table.write([to_json_row(row) for row in rows])
    for index, name in enumerate(("big", "ratio", "wide", "label", "blob", "token", "born", "wall", "ts")):
        listed = [to_json_row(row)[name] for row in rows if row[name] is not None][::2]
        expected = [
            row["id"]
            for row in rows
            if matches({name: {("$in", "$nin")[index % 2]: listed}}, row, COLUMN_TYPES)
        ]
        document = {name: {("$in", "$nin")[index % 2]: listed * 1001}}
        assert 0 < len(expected) < len(rows)
        assert table.ids(document) == expected, name
    assert table.post("rows/delete", {"filter": document})["rows_deleted"] == len(expected)
    assert table.ids() == [row["id"] for row in rows if row["id"] not in expected]
