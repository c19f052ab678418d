import math

import pytest
from pyiceberg.manifest import DataFileContent, FileFormat

from catalog_store.formats.iceberg.scan.manifests import DELETED_PATH_ID
from catalog_store.formats.iceberg.scan.rest import plan_scan
from tests.formats.pruning.tables import Table, add_optional_field, data_file_schema, rewrite


@pytest.fixture
def table(tmp_path):
    table = Table(tmp_path, {"x": "float64"}, ["x"])
    table.add(a=[{"x": 1.0}] * 10, b=[{"x": 1.0}] * 10, c=[{"x": 2.0}] * 10)
    return table


def positions(table, name, first=None, last=None, *, x=1.0, count=2, **changes):
    bounds = {
        f"{side}_bounds": {DELETED_PATH_ID: table.path(target).encode()} if target else None
        for side, target in (("lower", first), ("upper", last or first))
    }
    return table.file(name, [{"x": x}] * count, content=DataFileContent.POSITION_DELETES, **bounds, **changes)


def equalities(table, name, x=1.0):
    return table.file(name, [{"x": x}], content=DataFileContent.EQUALITY_DELETES, equality_ids=[1])


def add_vector(table, name, target, count):
    def as_v3(schema, records):
        fields = {143: ("referenced_data_file", "string"), 144: ("content_offset", "long")}
        for field_id, (field, kind) in (fields | {145: ("content_size_in_bytes", "long")}).items():
            add_optional_field(data_file_schema(schema), field_id, field, kind)
        records[0]["data_file"].update(
            referenced_data_file=table.path(target), content_offset=4, content_size_in_bytes=40
        )

    table.append(positions(table, name, count=count, file_format=FileFormat.PUFFIN))
    rewrite(table.manifest_file(), as_v3)


def scan(table, request=None, **page):
    return plan_scan(table.planner, table.files, table.metadata, request or {}, **page).tasks


def deletes_by_file(table, request=None):
    tasks = scan(table, request)

    def name(file):
        return file["file-path"].rpartition("/")[2]

    return {
        name(task["data-file"]): {name(tasks["delete-files"][n]) for n in task["delete-file-references"]}
        for task in tasks["file-scan-tasks"]
        if "delete-file-references" in task
    }


def live_rows(table):
    return table.call("live_rows", table.snapshot_id)


def test_position_deletes_apply_within_their_partition_and_path_bounds(table):
    table.append(positions(table, "one", "a"), positions(table, "range", "b", "z"), positions(table, "any"))

    assert deletes_by_file(table) == {"a": {"one", "any"}, "b": {"range", "any"}}


def test_only_position_deletes_apply_to_files_of_their_own_commit(table):
    data = table.write_manifest([table.file("same", [{"x": 2.0}])])
    deletes = table.write_manifest([positions(table, "p", x=2.0), equalities(table, "e", 2.0)])
    table.commit([data, deletes, *table.manifests])
    table.add(later=[{"x": 2.0}])

    assert deletes_by_file(table) == {"c": {"p", "e"}, "same": {"p"}}


def test_a_file_keeps_its_age_when_its_manifest_is_rewritten(table):
    table.append(equalities(table, "e"))
    table.commit([table.write_manifest(existing=[table.file("a", [{"x": 1.0}])]), table.manifests[0]])

    assert deletes_by_file(table) == {"a": {"e"}}


def test_only_unpartitioned_equality_deletes_cross_specs(table):
    table.set_partitioning(["x"])
    table.append(equalities(table, "other_spec"))
    table.set_partitioning([])
    table.append(equalities(table, "global"), positions(table, "p"))

    assert deletes_by_file(table, {"filter": {"type": "eq", "term": "x", "value": 1}}) == {
        "a": {"global"},
        "b": {"global"},
    }
    assert scan(table)["delete-files"][0]["equality-ids"] == [1]


def test_nan_is_one_partition_and_the_zeros_are_two(table):
    table.add(nan=[{"x": math.nan}], plus=[{"x": 0.0}], minus=[{"x": -0.0}])
    table.append(equalities(table, "n", math.nan), equalities(table, "m", -0.0))

    assert deletes_by_file(table) == {"nan": {"n"}, "minus": {"m"}}


def test_a_deletion_vector_replaces_position_deletes(table):
    table.append(positions(table, "old_a", "a"), positions(table, "old_b", "b"))
    add_vector(table, "vector", "a", 5)

    assert deletes_by_file(table) == {"a": {"vector"}, "b": {"old_b"}}
    assert live_rows(table) == 30 - 5 - 2
    (vector,) = scan(table, limit=1)["delete-files"]
    assert (vector["file-format"], vector["content-offset"], vector["content-size-in-bytes"]) == (
        "puffin",
        4,
        40,
    )
    assert vector["referenced-data-file"] == table.path("a")


def test_deletes_of_a_file_that_is_gone_remove_no_rows(table):
    table.append(positions(table, "p", "a"), positions(table, "dangling", "gone"))

    assert live_rows(table) == 28


@pytest.mark.parametrize(
    "deletes",
    [
        lambda table: [equalities(table, "e")],
        lambda table: [positions(table, "p", "a", "b")],
        lambda table: [positions(table, "p", "a"), positions(table, "q", "a")],
        lambda table: [positions(table, "p", "a", count=11)],
    ],
    ids=["equality", "several targets", "may overlap", "more than the file has"],
)
def test_rows_are_not_counted_when_metadata_cannot_tell(table, deletes):
    table.append(*deletes(table))

    assert live_rows(table) is None
