import math
import struct
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.formats.pruning.tables import Table, rewrite

NO_BOUNDS = {"lower_bounds": None, "upper_bounds": None}


def table_of(folder, kind, partition_by=(), **values_by_file):
    table = Table(folder, {"x": kind}, partition_by)
    table.add(**{name: [{"x": value} for value in values] for name, values in values_by_file.items()})
    return table


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (1, "ones mixed"),
        ({"$ne": 1}, "mixed nulls nans zeros"),
        ({"$nin": [0, None]}, "ones mixed nans"),
        ({"$not": {"$gte": 0}}, "mixed nulls nans"),
        ({"$lt": 0}, ""),
        ({"$gte": 0, "$lte": 0}, "zeros"),
        ({"$in": [0, 7]}, "zeros"),
        (None, "mixed nulls"),
        ({"$exists": True}, "ones mixed nans zeros"),
        ("NaN", "nans"),
        ({"$ne": "NaN"}, "ones mixed nulls zeros"),
    ],
)
def test_null_nan_and_negative_zero_follow_the_filters_rules(tmp_path, condition, kept):
    table = table_of(
        tmp_path, "float64", ones=[1.0, 1.0], mixed=[1.0, None], nulls=[None], nans=[math.nan], zeros=[-0.0]
    )

    assert table.kept({"x": condition}) == set(kept.split())


def test_a_nan_in_one_bound_discredits_both(tmp_path):
    table = Table(tmp_path, {"x": "float64"})
    table.append(table.file("f", [{"x": 5.0}], lower_bounds={1: struct.pack("<d", math.nan)}))

    assert table.kept({"x": 9}) == table.kept({"x": 1}) == {"f"}


def test_truncated_bounds_prune_only_what_they_can(tmp_path):
    long = "0123456789abcdef-tail"
    table = table_of(tmp_path, "string", long=[long], short=["b"])

    assert table.kept({"x": long}) == table.kept({"x": {"$regex": f"^{long}"}}) == {"long"}
    assert table.kept({"x": {"$ne": long[:16]}}) == {"long", "short"}
    assert table.kept({"x": {"$not": {"$regex": "^0123"}}}) == {"short"}


def test_a_hundred_thousand_values_prune_by_bounds_and_by_bucket(tmp_path):
    table = Table(tmp_path, {"x": "int64"}, ["bucket(1000000, x)"])
    table.append(
        *(table.file(f"f{x}", [{"x": x}]) for x in (4, 5)), table.file("bare", [{"x": 7}], **NO_BOUNDS)
    )

    assert table.kept({"x": {"$in": list(range(0, 200_000, 2))}}) == {"f4"}


@pytest.mark.parametrize("partition_by", [[], ["x"]])
@pytest.mark.parametrize(
    ("old", "new", "values", "literal"),
    [
        ("int32", "int64", (-5, 7), -5),
        ("float32", "float64", (-1.5, 2.5), -1.5),
        ("decimal(4,2)", "decimal(20,2)", (Decimal("-1.28"), Decimal("1.28")), "-1.28"),
        ("date", "timestamp", (date(1969, 5, 1), date(2020, 1, 1)), "1969-05-01T00:00:00"),
    ],
)
def test_files_from_before_a_promotion_are_still_pruned(tmp_path, partition_by, old, new, values, literal):
    table = table_of(tmp_path, old, partition_by, wanted=values[:1], other=values[1:])
    assert table.kept({"x": literal}) == {"wanted"}

    table.set_columns({"x": new})

    assert table.kept({"x": literal}) == {"wanted"}


def test_a_file_from_before_a_column_may_hold_its_default(tmp_path):
    table = table_of(tmp_path, "int32", old=[1])
    table.set_columns({"x": "int32", "y": "int32"})
    table.document["schemas"][-1]["fields"][1]["initial-default"] = 7
    table.add(new=[{"x": 1, "y": 8}])

    assert table.kept({"y": 7}) == {"old"}


def test_a_null_struct_that_its_fields_counts_leave_out_is_found(tmp_path):
    table = Table(tmp_path, {"s": "struct<x:float64>"})
    table.append(table.file("f", [{"s": {"x": 1.0}}], record_count=2))

    assert table.kept({"s.x": None}) == {"f"}


@pytest.mark.parametrize(
    ("transform", "moment", "stored"),
    [
        ("day", datetime(1969, 12, 31, 5, tzinfo=UTC), 0),
        ("year", datetime(1960, 6, 1, tzinfo=UTC), -9),
        ("hour", datetime(1969, 12, 31, 23, 0, 0, 999_999, tzinfo=UTC), -2),
    ],
)
def test_a_partition_that_java_put_one_off_before_1970_is_found(tmp_path, transform, moment, stored):
    table = Table(tmp_path, {"x": "timestamptz"}, [f"{transform}(x)"])
    table.append(table.file("f", [{"x": moment}], partition=[stored]))

    for operator in ("$eq", "$lte", "$gte"):
        assert table.kept({"x": {operator: moment.isoformat()}}) == {"f"}


def test_an_integer_whose_truncation_wrapped_around_is_found(tmp_path):
    table = Table(tmp_path, {"x": "int32"}, ["truncate(10, x)"])
    table.append(table.file("f", [{"x": -(2**31)}], partition=[2**31 - 2]))

    assert table.kept({"x": -(2**31)}) == table.kept({"x": {"$lt": 0}}) == {"f"}


def test_uuid_bounds_are_read_in_either_order(tmp_path):
    low, high, high_half = uuid.UUID(int=1), uuid.UUID(int=2**127), uuid.UUID(int=2**63)
    table = Table(tmp_path, {"x": "uuid"})

    def signed(name, lower, upper, **changes):
        bounds = {"lower_bounds": {1: lower.bytes}, "upper_bounds": {1: upper.bytes}}
        return table.file(name, [{"x": lower}, {"x": upper}], **bounds, **changes)

    table.append(
        signed("signed", high, low),
        signed("signed_half", high_half, low),
        signed("merged_row_groups", high_half, high_half, split_offsets=[4, 50]),
        table.file("unsigned", [{"x": low}, {"x": high}]),
        table.file("other", [{"x": uuid.UUID(int=2**100)}]),
    )

    assert table.kept({"x": str(low)}) == {"signed", "signed_half", "merged_row_groups", "unsigned"}


def test_text_bounds_that_were_merged_from_row_groups_rule_nothing_out(tmp_path):
    table = Table(tmp_path, {"s": "string", "n": "int32"})
    rows = [{"s": "banana", "n": 1}]
    table.append(
        table.file("one_row_group", rows),
        table.file("java", rows, split_offsets=[4, 50], sort_order_id=0),
        table.file("duckdb", rows, split_offsets=None, value_counts=None),
        table.file("pyiceberg", rows, split_offsets=[4, 50]),
        table.file("adopted", rows, split_offsets=None, sort_order_id=0),
    )

    assert table.kept({"s": "apple"}) == {"pyiceberg", "adopted"}
    assert table.kept({"n": 2}) == set()


@pytest.mark.parametrize("transform", ["void", "zorder[2]"])
def test_void_and_unknown_transforms_say_nothing(tmp_path, transform):
    table = Table(tmp_path, {"x": "int32"}, ["x"])
    table.append(table.file("f", [{"x": 1}], partition=[None]))
    table.document["partition-specs"][0]["fields"][0]["transform"] = transform

    assert table.kept({"x": 1}) == {"f"}
    assert table.kept({"x": 2}) == set()


def test_a_variant_is_never_pruned(tmp_path):
    table = table_of(tmp_path, "binary", f=[b"a"])
    table.document["schemas"][0]["fields"][0]["type"] = "variant"

    assert table.kept({"x.a": 1}) == table.kept({"x.a": None}) == table.kept({"x": "z"}) == {"f"}


def test_a_manifest_without_summaries_or_counts_is_read(tmp_path):
    table = Table(tmp_path, {"x": "int32"}, ["x"], version=1)
    table.add(a=[{"x": 1}], b=[{"x": 2}])
    table.add(c=[{"x": 1}])
    rewrite(table.list_file(), lambda _, records: records[1].update(partitions=None, added_files_count=None))

    assert table.kept({"x": 2}) == {"b"}
    assert table.plan({"x": 2}).files_total == 3
