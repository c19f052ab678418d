"""Queries and changes by filter against a Python model, on files whose statistics other programs wrote."""

import json
import math
from itertools import count
from random import Random

import pyarrow as pa
import pytest
from deltalake import WriterProperties, write_deltalake

from tests.data.foreign_files import LONG_TEXT, put_parquet
from tests.data.formats import type_in
from tests.formats.delta.outside import open_with_deltalake
from tests.maintenance.tables import loaded, read
from tests.support.filter_oracle import matches
from tests.support.generated import COLUMN_TYPES, COLUMNS, random_filter, random_rows, to_json_row, value_at

ROWS_PER_FILE = 6
ROWS_PER_GROUP = 2
RANDOM_QUERIES = 2
AWKWARD = ("score", "ratio", "label", "blob", "place.height")
COMPARED = ("id", "small", "score", "label", "blob")
SEEDS = 8


class Model:
    """A table, and the rows that it should have."""

    def __init__(self, tenant, minio, seed):
        self.rng = Random(seed)
        self.minio = minio
        self.rows = []
        self.newest = []
        self.ids = count(0, ROWS_PER_FILE)
        self.is_delta = tenant.format == "delta"
        columns = [column | {"type": type_in(tenant.format, column["type"])} for column in COLUMNS]
        # Spark simplifies a condition on a column that has no nulls.
        self.required = ("score", "label") if seed % 2 else ()
        columns = [
            column | {"nullable": False} if column["name"] in self.required else column for column in columns
        ]
        properties = {} if self.is_delta else {"write.parquet.row-group-limit": str(ROWS_PER_GROUP)}
        definition = {"name": "t", "format": tenant.format, "columns": columns, "properties": properties}
        tenant.post("namespaces/db/tables", definition)
        self.table = tenant.table("t")
        if self.is_delta:
            self.schema = pa.schema(open_with_deltalake(self.table).schema().to_arrow())
        else:
            self.schema = loaded(self.table).schema().as_arrow()

    def new_rows(self):
        rows = random_rows(self.rng, ROWS_PER_FILE, next(self.ids))
        self.rng.choice(rows)["label"] = self.rng.choice([LONG_TEXT, "A" + LONG_TEXT])
        self.rng.choice(rows)["blob"] = self.rng.choice([b"\xff", b"\x00"]) * 5000
        self.rng.choice(rows)["score"] = math.nan
        if self.required:
            for row in rows:
                row["score"] = -0.0 if row["score"] is None else row["score"]
                row["label"] = row["label"] or ""
        self.rows += rows
        self.newest += rows
        stored = [row | {"token": row["token"] and self.stored_uuid(row["token"])} for row in rows]
        return pa.Table.from_pylist(stored, self.schema)

    def stored_uuid(self, value):
        return str(value) if self.is_delta else value.bytes

    def add_with_pyarrow(self):
        statistics = self.rng.choice([True, True, ["id", *self.required], ["id", "label", "score"]])
        url = put_parquet(
            self.table,
            self.new_rows(),
            self.minio,
            row_group_size=ROWS_PER_GROUP,
            write_statistics=statistics,
        )
        self.table.post("files", {"paths": [url]})

    def add_with_a_library(self):
        if self.is_delta:
            groups = WriterProperties(max_row_group_size=ROWS_PER_GROUP)
            write_deltalake(
                open_with_deltalake(self.table), self.new_rows(), mode="append", writer_properties=groups
            )
        else:
            loaded(self.table).append(self.new_rows())

    def draw_filter(self):
        """One that tells the newest files' rows apart. Half are ranges that just take in a file's numbers or texts."""
        while True:
            if self.rng.random() < 0.5:
                document = random_filter(self.rng, self.newest, favoured=AWKWARD)
            else:
                path = self.rng.choice(AWKWARD)
                value = value_at(to_json_row(self.rng.choice(self.newest)), path)
                document = {path: {self.rng.choice(["$lte", "$gte", "$eq"]): value}}
            if 0 < len(self.matching(document, self.newest)) < len(self.newest):
                return document

    def matching(self, document, rows=None):
        return [row for row in rows or self.rows if matches(document, row, COLUMN_TYPES)]

    def remove(self, gone):
        ids = {row["id"] for row in gone}
        self.rows = [row for row in self.rows if row["id"] not in ids]

    def delete(self, document):
        gone = self.matching(document)
        assert self.table.post("rows/delete", {"filter": document})["rows_deleted"] == len(gone), document
        self.remove(gone)

    def update(self, document):
        changed = self.matching(document)
        mark = next(self.ids)
        result = self.table.post("rows/update", {"filter": document, "set": {"small": mark}})
        assert result["rows_updated"] == len(changed), document
        for row in changed:
            row["small"] = mark

    def overwrite(self, document):
        gone = self.matching(document)
        new = [row for row in [gone[0] | {"id": next(self.ids)}] if matches(document, row, COLUMN_TYPES)]
        self.table.write([to_json_row(row) for row in new], mode="overwrite", filter=json.dumps(document))
        self.remove(gone)
        self.rows += new


def compared(rows):
    return [[repr(row[name]) for name in COMPARED] for row in sorted(rows, key=lambda row: row["id"])]


def is_short(document):
    """An overwrite's filter goes into the URL."""
    return len(json.dumps(document)) < 1000


@pytest.mark.parametrize(
    ("table_format", "stack", "seed"),
    [
        ("iceberg", "local_server", 0),
        pytest.param("delta", "s3_server", 0, marks=pytest.mark.long),
        *(
            pytest.param(table_format, "local_server", seed, marks=pytest.mark.exhaustive)
            for table_format in ("iceberg", "delta")
            for seed in range(1, SEEDS)
        ),
    ],
)
def test_filters_read_and_change_just_the_rows_that_match(request, table_format, stack, seed):
    minio = request.getfixturevalue("minio") if stack == "s3_server" else None
    model = Model(request.getfixturevalue(stack).operator.new_tenant(table_format=table_format), minio, seed)
    for change in (model.delete, model.update, model.overwrite):
        # A change rewrites the files that it touches, so each gets new ones.
        model.newest = []
        model.add_with_pyarrow()
        model.add_with_a_library()
        # These rows are in the row groups that have no bounds.
        long_texts = {"label": {"$in": [LONG_TEXT, "A" + LONG_TEXT]}}
        for document in (long_texts, *(model.draw_filter() for _ in range(RANDOM_QUERIES))):
            assert model.table.ids(document) == sorted(row["id"] for row in model.matching(document)), (
                document
            )
        document = next(filter(is_short, iter(model.draw_filter, None)))
        change(document)
        assert compared(read(model.table)) == compared(model.rows), (change.__name__, document)
