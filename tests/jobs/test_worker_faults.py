"""A separate `lakeward worker` against an API in this process, so that faults can be placed around its commits."""

import pyarrow as pa
import pytest

from catalog_store.model.errors import CommitStateUnknownError
from tests.support.client import SPARK_ONLY
from tests.support.services import wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def table(small_worker):
    table = small_worker.api.operator.new_tenant().new_table(
        {"id": "int64", "text": "string"}, properties=SPARK_ONLY
    )
    table.write([{"id": 1, "text": "a" * 40}])
    return table


@pytest.fixture
def around_commits(small_worker, monkeypatch):
    """Runs each `step(commit)` in place of one of the worker's next commits."""
    catalog, original = small_worker.api.catalog.iceberg, small_worker.api.catalog.iceberg.commit_tables

    def plan(*steps):
        remaining = list(steps)

        def commit_tables(scope, requests):
            if scope.caller.lease and remaining:
                return remaining.pop(0)(lambda: original(scope, requests))
            return original(scope, requests)

        monkeypatch.setattr(catalog, "commit_tables", commit_tables)

    return plan


def rival_append(table, row_id):
    def step(commit):
        rival = table.tenant.pyiceberg().load_table(("db", table.name))
        rival.append(pa.Table.from_pylist([{"id": row_id}], rival.schema().as_arrow()))
        return commit()

    return step


def test_a_write_retries_past_other_writers_and_says_how_often(table, around_commits):
    around_commits(rival_append(table, 2), rival_append(table, 3))
    assert table.write([{"id": 4}])["retries"] == 2
    assert table.ids() == [1, 2, 3, 4]


def test_retries_end_where_the_settings_say(table, around_commits):
    around_commits(*(rival_append(table, row_id) for row_id in (2, 3, 4)))
    error = table.write([{"id": 5}], expect=409)
    assert (error["type"], error["retryable"]) == ("CommitFailedException", True)
    assert table.ids() == [1, 2, 3, 4]


def test_an_update_starts_over_when_a_matching_row_arrives_meanwhile(table, around_commits):
    around_commits(rival_append(table, 2))
    result = table.post("rows/update", {"filter": {"id": {"$lt": 5}}, "set": {"text": "new"}})
    assert (result["rows_updated"], result["retries"]) == (2, 2)
    assert table.rows() == [{"id": 1, "text": "new"}, {"id": 2, "text": "new"}]


def test_a_conditional_write_is_not_retried(table, around_commits):
    around_commits(rival_append(table, 2))
    error = table.write([{"id": 3}], expected_snapshot_id=table.get()["snapshot_id"], expect=409)
    assert error["actual_snapshot_id"] == table.get()["snapshot_id"]
    assert table.ids() == [1, 2]


def test_a_commit_whose_answer_is_lost_counts_once(table, around_commits):
    def lose_answer(commit):
        commit()
        raise CommitStateUnknownError("The connection broke.")

    around_commits(lose_answer)
    assert table.write([{"id": 2}]) == {
        "snapshot_id": table.get()["snapshot_id"],
        "rows_written": 1,
        "retries": 0,
    }
    assert table.ids() == [1, 2]


def test_a_job_cancelled_just_before_its_commit_changes_nothing(table, around_commits):
    def cancel_first(commit):
        table.tenant.delete(f"jobs/{table.tenant.get('jobs?state=running')['items'][0]['id']}")
        return commit()

    around_commits(cancel_first)
    assert table.write([{"id": 2}], expect=409)["type"] == "JobCancelledException"
    assert table.ids() == [1]


def test_a_job_whose_jvm_dies_runs_again_and_its_upload_is_cleaned_up(small_worker, table, around_commits):
    def kill_jvm(commit):
        small_worker.jvm().kill()
        raise CommitStateUnknownError("Never stored.")

    around_commits(kill_jvm)
    table.write([{"id": 2}])
    assert [job["attempts"] for job in table.tenant.get("jobs")["items"]] == [2, 1]
    folder = small_worker.api.folder / "data/warehouse" / table.tenant.get()["id"] / "_jobs"
    wait_for(lambda: not any(folder.iterdir()), "the uploads to be deleted")
    assert table.ids() == [1, 2]


def test_a_runaway_pattern_does_not_hold_the_worker(small_worker, table):
    stuck = small_worker.jvm()
    error = table.query(filter={"text": {"$regex": r"^((a*)*\2)*b"}}, expect=400)
    assert error["type"] == "JobTimeoutException"
    stuck.wait(60)
    assert table.ids() == [1]
