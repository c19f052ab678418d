import pytest

from tests.maintenance.flights import FILES, ROWS, cluster, files_planned, load_flights


@pytest.mark.exhaustive
@pytest.mark.parametrize(("table_format", "strategy"), [("iceberg", "z-order"), ("delta", "hilbert")])
def test_clustering_by_two_columns_at_least_halves_the_files_for_a_narrow_range_on_either(
    rig, table_format, strategy
):
    table, columns = load_flights(rig.operator.new_tenant(), table_format), ["dep_delay", "distance"]
    assert [files_planned(table, column) for column in columns] == [[FILES] * 4] * 2

    result = cluster(table, strategy, columns)

    assert (result["files_before"], result["files_after"], result["rows"]) == (FILES, FILES, ROWS)
    for column in columns:
        planned, estimate = files_planned(table, column), result["skip_rate"][column]
        assert max(planned) <= FILES / 2
        assert estimate["before"] < 0.02
        assert estimate["after"] == pytest.approx(1 - sum(planned) / len(planned) / FILES, abs=0.1)
    assert table.count({"origin": "JFK", "dep_delay": {"$gte": 60}}) == 8_541
