"""What an Arrow task writes, as other engines and the planner see it. No Spark runs here."""

from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFileContent

from catalog_store.formats.base import NeedsSparkError
from tests.capture.senders import Sender, delete, insert, update, without_own
from tests.clients.engines import attach_duckdb
from tests.sharing.tables import (
    EVERY_PARTITIONING,
    MERGE_ON_READ,
    as_json,
    by_id,
    every_type_rows,
    every_type_table,
    in_duckdb,
    in_pyiceberg,
    loaded,
    stored_files,
)
from tests.support.client import SPARK_ONLY
from tests.support.filter_oracle import matches
from tests.support.generated import COLUMN_TYPES, random_filter, value_at


def read_file(path):
    return pq.ParquetFile(path.removeprefix("file://")).read().to_pylist()


def write(jobs, table, rows, **parameters):
    response = jobs.write(table, rows, **parameters)
    assert response.ok, response.text
    return response.json()


@pytest.mark.parametrize(
    "seed", range(len(EVERY_PARTITIONING)), ids=lambda n: "+".join(EVERY_PARTITIONING[n])
)
def test_every_type_and_transform_is_read_and_pruned_rightly(jobs, tenant, seed):
    random, partition_by = Random(seed), EVERY_PARTITIONING[seed]
    table = every_type_table(tenant, partition_by, properties=MERGE_ON_READ if seed % 3 else {})
    rows = {}
    for ids, mode in ((range(8), "append"), (range(4, 12), "upsert"), (range(2, 6), "upsert")):
        written = every_type_rows(random, ids)
        write(jobs, table, as_json(written), mode=mode)
        rows |= {row["id"]: row for row in written}

    # PyIceberg reads a null list of structs as an empty one, whoever wrote it.
    assert by_id(in_pyiceberg(table)) == by_id(row | {"tags": row["tags"] or []} for row in rows.values())
    assert by_id(in_duckdb(table)) == by_id(rows.values())
    assert table.get()["row_count"] == len(rows)

    iceberg = loaded(table)
    spec, schema = iceberg.spec(), iceberg.schema()
    contents = {}
    for task in iceberg.scan().plan_files():
        contents[task.file.file_path] = held = read_file(task.file.file_path)
        for place, field in enumerate(spec.fields):
            # The planner checks identities below. PyIceberg reads a double of a manifest as a float.
            if str(field.transform) != "identity":
                transform = field.transform.transform(schema.find_type(field.source_id))
                values = (value_at(row, schema.find_column_name(field.source_id)) for row in held)
                assert set(map(transform, values)) == {task.file.partition[place]}

    sources = tuple(
        name for field in spec.fields if (name := schema.find_column_name(field.source_id)) != "code"
    )
    pruned = 0
    for _ in range(25):
        document = random_filter(random, list(rows.values()), favoured=sources)
        planned = [file["path"] for file in table.files(filter=document)]
        wanted = {key for key, row in rows.items() if matches(document, row, COLUMN_TYPES)}
        assert wanted <= {row["id"] for path in planned for row in contents[path]}, document
        pruned += len(planned) < len(contents)
    assert pruned


def test_statistics_are_those_of_the_values(jobs, tenant):
    table = tenant.new_table({"n": "int64", "x": "float64", "s": "string", "p": "struct<d:decimal(9,2)>"})
    rows = [
        {"n": -3, "x": "NaN", "s": "a" * 20, "p": {"d": "-1.28"}},
        {"n": 7, "x": 0.0, "s": "z" * 15 + "\U0010ffff" + "z" * 5000, "p": None},
        {"n": None, "x": 2.5, "s": None, "p": {"d": "1.28"}},
    ]
    write(jobs, table, rows)

    iceberg = loaded(table)
    [task] = iceberg.scan().plan_files()
    file = task.file

    def statistics(name):
        field = iceberg.schema().find_field(name)
        bounds = (
            from_bytes(field.field_type, side[field.field_id]) if field.field_id in side else None
            for side in (file.lower_bounds, file.upper_bounds)
        )
        counts = (file.value_counts, file.null_value_counts, file.nan_value_counts)
        return (*(each.get(field.field_id) for each in counts), *map(str, bounds))

    assert statistics("n") == (3, 1, None, "-3", "7")
    assert statistics("x") == (3, 0, 1, "-0.0", "None")
    assert statistics("s") == (3, 1, None, "a" * 16, "z" * 14 + "{")
    assert statistics("p.d") == (3, 1, None, "-1.28", "1.28")
    assert (
        file.file_size_in_bytes
        == table.get()["size_bytes"]
        == max(p.stat().st_size for p in stored_files(table) if p.suffix == ".parquet")
    )
    assert table.get("health")["wrong_bounds_files"] == 0


def test_duckdb_skips_no_nan(jobs, tenant):
    table = tenant.new_table({"x": "float64", "s": "struct<y:float32>"})
    write(jobs, table, [{"x": 1, "s": {"y": 1}}, {"x": "NaN", "s": {"y": "NaN"}}])
    run = attach_duckdb(tenant)
    for condition in ("x <> 1", "s.y <> 1", "x > 5", "s.y > 5", "x = 'NaN'"):
        assert run(f"SELECT count(*) FROM {table.name} WHERE {condition}") == [(1,)], condition


def test_a_file_whose_rows_are_all_gone_leaves_the_table(jobs, tenant):
    sender, table = Sender(tenant), tenant.table("t")
    for events in ([insert(1, 1), insert(2, 2)], [delete(3, 1)], [delete(4, 2)]):
        sender.send(*events)
        jobs.flush()
    assert (table.get()["size_bytes"], table.get("health")["delete_files"], in_pyiceberg(table)) == (0, 0, [])


def test_a_file_is_in_the_tables_sort_order(jobs, tenant):
    table = tenant.new_table({"id": "int64", "x": "float64", "s": "string"}, sort_by=["truncate(1, s)", "-x"])
    values = [
        ("b", 1.0),
        ("ab", None),
        ("aa", "NaN"),
        (None, 0.0),
        ("az", 3.0),
        ("ac", 3.0),
        ("a", "Infinity"),
    ]
    write(jobs, table, [{"id": n, "s": s, "x": x} for n, (s, x) in enumerate(values)])

    [task] = loaded(table).scan().plan_files()
    assert [row["id"] for row in read_file(task.file.file_path)] == [3, 2, 6, 4, 5, 1, 0]
    assert task.file.sort_order_id == loaded(table).sort_order().order_id != 0


@pytest.mark.parametrize("properties", [MERGE_ON_READ, {}], ids=["merge-on-read", "copy-on-write"])
def test_files_of_an_earlier_schema_spec_and_writer_are_read_by_field_id(jobs, tenant, properties):
    columns = {
        "id": "int32!",
        "a": "string",
        "b": "string",
        "x": "float32",
        "s": "struct<k:int32,old:string>",
    }
    table = tenant.new_table(
        columns, primary_key=["id"], partition_by=["truncate(10, id)"], properties=properties
    )
    iceberg = loaded(table)
    rows = [{"id": n, "a": f"a{n}", "b": f"b{n}", "x": 0.5, "s": {"k": n, "old": "o"}} for n in (1, 2, 11)]
    iceberg.append(pa.Table.from_pylist(rows, iceberg.schema().as_arrow()))
    iceberg.update_schema().delete_column("a").delete_column("s.old").commit()
    table.patch("schema", {"change_type": {"id": "int64", "x": "float64", "s.k": "int64"}})
    table.patch("schema", {"rename": {"b": "a"}})
    table.patch("schema", {"add": [{"name": "b", "type": "int64"}]})
    table.put("partition-spec", {"partition_by": ["a"]})

    write(jobs, table, [{"id": 1, "b": 5}, {"id": 11, "a": None, "b": None}, {"id": 2**40}], mode="upsert")

    expected = [
        {"id": 1, "a": "b1", "x": 0.5, "s": {"k": 1}, "b": 5},
        {"id": 2, "a": "b2", "x": 0.5, "s": {"k": 2}, "b": None},
        {"id": 11, "a": None, "x": 0.5, "s": {"k": 11}, "b": None},
        {"id": 2**40, "a": None, "x": None, "s": None, "b": None},
    ]
    assert by_id(in_pyiceberg(table)) == by_id(in_duckdb(table)) == by_id(expected)
    assert table.get("health")["delete_files"] == (1 if properties else 0)


def test_a_key_of_several_columns_matches_only_whole(jobs, tenant):
    columns = {"a": "uuid!", "b": "date!", "c": "decimal(20,2)!", "id": "int64"}
    table = tenant.new_table(columns, primary_key=["a", "b", "c"], properties=MERGE_ON_READ)
    uuids = ["00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-8000-000000000001"]
    keys = [
        {"a": a, "b": b, "c": c} for a in uuids for b in ("1969-12-31", "2026-01-01") for c in ("1", "-1")
    ]
    # More files than are read without pruning.
    for number in range(20):
        write(jobs, table, [keys[number % 8] | {"c": str(number + 2), "id": 100 + number}])
    write(jobs, table, [key | {"id": number} for number, key in enumerate(keys[:6])])

    write(
        jobs,
        table,
        [key | {"id": 10 + number} for number, key in enumerate(keys) if number % 2],
        mode="upsert",
    )

    assert sorted(row["id"] for row in in_pyiceberg(table)) == [0, 2, 4, 11, 13, 15, 17, *range(100, 120)]


def test_manifests_and_delete_files_stay_few_and_history_stays_whole(jobs, tenant):
    sender, table = Sender(tenant), tenant.table("t")
    sender.send(*(insert(n, n, v=0) for n in range(1, 101)))
    jobs.flush()
    for turn in range(1, 61):
        sender.send(update(200 + 2 * turn, turn, v=turn), delete(201 + 2 * turn, 100 - turn // 2))
        jobs.flush()

    iceberg = loaded(table)
    assert len(iceberg.current_snapshot().manifests(iceberg.io)) <= 5
    tasks = list(iceberg.scan().plan_files())
    assert (len(tasks), sum(len(task.delete_files) for task in tasks)) == (61, 1)
    assert {file.content for task in tasks for file in task.delete_files} == {
        DataFileContent.POSITION_DELETES
    }
    for turn in (0, 17, 60):
        rows = iceberg.scan(snapshot_id=iceberg.snapshots()[turn].snapshot_id).to_arrow().to_pylist()
        last = 100 if turn == 0 else 99 - turn // 2
        expected = [{"id": n, "v": n if n <= turn else 0} for n in range(1, last + 1)]
        assert by_id(without_own(rows)) == by_id(expected)
    summary = iceberg.current_snapshot().summary
    totals = [
        summary[f"total-{name}"] for name in ("records", "data-files", "delete-files", "position-deletes")
    ]
    assert totals == ["160", "61", "1", "91"]
    assert int(summary["total-files-size"]) == sum(
        file.file_size_in_bytes
        for file in {
            *(task.file for task in tasks),
            *tasks[0].delete_files,
            *(d for t in tasks for d in t.delete_files),
        }
    )


def test_a_write_to_a_branch_leaves_the_main_line_and_keeps_the_branchs_retention(jobs, tenant):
    table = tenant.new_table({"id": "int64"})
    write(jobs, table, [{"id": 1}])
    table.put("refs/audit", {"type": "branch", "min_snapshots_to_keep": 7})

    write(jobs, table, [{"id": 2}], ref="audit")

    iceberg = loaded(table)
    branch = iceberg.refs()["audit"]
    assert sorted(iceberg.scan(snapshot_id=branch.snapshot_id).to_arrow()["id"].to_pylist()) == [1, 2]
    assert (in_pyiceberg(table), branch.min_snapshots_to_keep) == ([{"id": 1}], 7)


@pytest.mark.parametrize(
    "definition",
    [{"properties": SPARK_ONLY}, {"properties": {"write.format.default": "orc"}}, {"format": "delta"}],
)
def test_a_table_that_asks_for_more_is_left_to_spark(jobs, tenant, definition):
    table = tenant.new_table({"id": "int64"}, **definition)
    table.write([{"id": 1}], expect=202, wait=0)
    assert jobs.claim() is None


def test_a_plan_that_is_too_large_is_left_to_spark_with_nothing_written(jobs, tenant):
    table = tenant.new_table({"id": "int64"}, partition_by=["id"])
    before = stored_files(table)
    with pytest.raises(NeedsSparkError, match="too many partitions"):
        jobs.write(table, [{"id": n} for n in range(500)])
    assert stored_files(table) == before
