"""A vacuum that is held to its dry run."""

from tests.maintenance.tables import COLUMNS, append_each, moment, snapshot_ids
from tests.maintenance.vacuums import Folder, vacuum


def test_what_has_grown_old_since_the_dry_run_stays(api, table_format):
    table = api.tenant.new_table(COLUMNS, format=table_format)
    append_each(table, range(2))
    since = moment()
    append_each(table, [2])
    files = Folder(api, table).files()
    dry = vacuum(api, table, keeping_since=since, dry_run=True)

    real = vacuum(api, table, expected_preview_id=dry["preview_id"])

    assert real["snapshots_expired"] == dry["snapshots_expired"] > 0
    assert sorted(files - Folder(api, table).files()) == dry["files_to_delete"]
    assert vacuum(api, table)["snapshots_expired"] == 1


def test_it_does_nothing_if_it_would_delete_more_than_was_shown(api):
    table = api.tenant.new_table(COLUMNS)
    append_each(table, range(3))
    table.put("refs/audit", {"snapshot_id": snapshot_ids(table)[0]})
    dry = vacuum(api, table, dry_run=True)
    table.delete("refs/audit")
    files = Folder(api, table).files()

    for preview_id in (dry["preview_id"], "0"):
        error = vacuum(api, table, expected_preview_id=preview_id, expect=409)
        assert error["field"] == "expected_preview_id"
    assert (len(snapshot_ids(table)), Folder(api, table).files()) == (3, files)
