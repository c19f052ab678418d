import random

from catalog_store.maintenance.model.compaction import (
    LiveFile,
    batches,
    total_size,
    within_budget,
    worth_packing,
    worth_packing_unasked,
)
from catalog_store.model.limits import MIB

TARGET = 128 * MIB


def files(*sizes, partition="p", **deletes):
    return [LiveFile(f"{partition}{n}", partition, size, 1000, **deletes) for n, size in enumerate(sizes)]


def sizes(groups):
    return [[file.size for file in group] for group in groups]


def test_on_request_small_oversized_and_thinned_files_are_chosen_and_no_others():
    table = files(1, 2, TARGET, 3, 4) + files(1, 2, 3, partition="few") + files(2 * TARGET, partition="huge")
    table += files(TARGET, partition="thinned", delete_files=1, deleted_rows=1)
    assert sizes(worth_packing(table, TARGET, 4)) == [[1, 2, 3, 4], [2 * TARGET], [TARGET]]


def test_unasked_a_large_file_is_rewritten_only_for_many_deletes():
    def chosen(**deletes):
        return bool(worth_packing_unasked(files(TARGET, **deletes), TARGET, 10))

    assert not chosen(delete_files=9, deleted_rows=99)
    assert chosen(delete_files=1, deleted_rows=100) and chosen(delete_files=10)


def test_a_stream_of_small_files_keeps_few_files_and_rewrites_each_byte_a_few_times():
    generator, table, streamed, rewritten, most = random.Random(3), [], 0, 0, 0
    for n in range(5000):
        table.append(LiveFile(str(n), "p", generator.randint(10_000, 100_000), 1))
        streamed += table[-1].size
        for group in worth_packing_unasked(table, TARGET, 10):
            rewritten += total_size(group)
            table = [file for file in table if file not in group] + [
                LiveFile(f"m{n}", "p", total_size(group), 1)
            ]
        most = max(most, len(table))
    assert total_size(table) == streamed
    assert most <= 16 and rewritten < 15 * streamed


def test_a_budget_takes_the_most_crowded_partitions_and_always_something():
    groups = [files(10, 10), files(5, 5, 5, partition="crowded"), files(9, 9, partition="third")]
    assert sizes(within_budget(groups, 40)) == [[5, 5, 5], [10, 10]]
    assert sizes(within_budget(groups, 1)) == [[5, 5]]


def test_small_partitions_share_a_spark_job_and_the_order_is_kept():
    groups = [
        files(1, 1, partition="a"),
        files(TARGET, TARGET, TARGET, partition="b"),
        files(2, 2, partition="c"),
    ]
    for largest_first, expected in ((True, ["bbb", "ccaa"]), (False, ["aacc", "bbb"])):
        found = list(batches(groups, TARGET, largest_first=largest_first))
        assert ["".join(file.partition for file in batch.files) for batch in found] == expected
        assert sorted(batch.outputs for batch in found) == [2, 3]
