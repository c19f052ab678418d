import re
from random import Random

import pytest

from tests.formats.pruning.tables import Table
from tests.support.filter_oracle import matches
from tests.support.generated import COLUMN_TYPES, PARTITIONINGS, random_filter, random_rows

STATISTICS = ("value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds")


def is_writable(table, row):
    """Python truncates the lowest integers to a partition that their type cannot hold."""
    return all(
        not isinstance(value, int) or value >= -(2**31 if field.name.startswith("small") else 2**63)
        for field, value in zip(table.spec.fields, table.partition_of(row), strict=True)
    )


def build(folder, rng, partitionings, omitted):
    """A commit or two under each spec. `omitted()` names the statistics that a file goes without."""
    table, rows_by_file = Table(folder, COLUMN_TYPES, version=rng.choice([1, 2])), {}
    for partition_by in partitionings:
        table.set_partitioning(partition_by)
        manifests = []
        for count in (2, 3, 12):
            drawn = random_rows(rng, count, first_id=100 * len(rows_by_file))
            files = []
            for rows in table.split([row for row in drawn if is_writable(table, row)]):
                name = f"f{len(rows_by_file)}"
                rows_by_file[name] = rows
                files.append(table.file(name, rows, **dict.fromkeys(omitted())))
            manifests += [table.write_manifest(files)] if files else []
        table.commit(manifests + table.manifests)
    return table, rows_by_file


def share_pruned(table, rows_by_file, rng, favoured, filters):
    """Of the files without a match. Fails if any file with one is dropped."""
    every_row = [row for rows in rows_by_file.values() for row in rows]
    pruned = prunable = 0
    for _ in range(filters):
        document = random_filter(rng, every_row, favoured=favoured)
        needed = {
            name
            for name, rows in rows_by_file.items()
            if any(matches(document, row, COLUMN_TYPES) for row in rows)
        }
        kept = table.kept(document)
        assert needed <= kept, (document, [rows_by_file[name] for name in needed - kept])
        pruned += len(rows_by_file) - len(kept)
        prunable += len(rows_by_file) - len(needed)
    return pruned / prunable


def sources(*partitionings):
    return tuple(re.search(r"([\w.]+)\)?$", field)[1] for fields in partitionings for field in fields)


@pytest.mark.parametrize("seed", range(len(PARTITIONINGS)))
def test_a_file_with_a_matching_row_is_kept_and_most_others_are_not(tmp_path, seed):
    rng = Random(seed)
    partitionings = [PARTITIONINGS[seed], rng.choice(PARTITIONINGS)]
    table, rows_by_file = build(
        tmp_path, rng, partitionings, lambda: rng.sample(STATISTICS, rng.choice([0, 0, 0, 0, 1, 2]))
    )

    assert share_pruned(table, rows_by_file, rng, sources(*partitionings), filters=100) > 0.6


@pytest.mark.parametrize("partition_by", PARTITIONINGS[1:], ids=" ".join)
def test_partitions_alone_prune_and_lose_nothing(tmp_path, partition_by):
    rng = Random(" ".join(partition_by))
    table, rows_by_file = build(tmp_path, rng, [partition_by], lambda: STATISTICS)

    assert share_pruned(table, rows_by_file, rng, sources(partition_by), filters=150) > 0.1


def test_the_check_notices_statistics_that_lie(tmp_path):
    rng = Random(0)
    table, rows_by_file = build(tmp_path, rng, [[]], tuple)
    rows_by_file["f0"] = rows_by_file["f2"]

    with pytest.raises(AssertionError):
        share_pruned(table, rows_by_file, rng, (), filters=100)
