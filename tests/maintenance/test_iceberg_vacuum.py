"""What only Iceberg has for a vacuum to mind: refs, manifests, statistics, and folders of the user's choice."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model.clock import DAY_MS
from catalog_store.model.location import Location
from catalog_store.storage.local import local_path
from tests.maintenance.tables import COLUMNS, append_each, loaded, moment, read_ids, snapshot_ids
from tests.maintenance.test_vacuum import with_a_dead_file
from tests.maintenance.vacuums import DELETING, LISTED, Folder, vacuum
from tests.support.tables import append, table_at


@pytest.fixture
def table(api):
    """Five snapshots."""
    made = api.tenant.new_table(COLUMNS)
    append_each(made, range(5))
    return made


def kept(api, table, **options):
    """The places in its history of the snapshots that a vacuum leaves, each of which still reads."""
    history = snapshot_ids(table)
    vacuum(api, table, **options)
    places = [history.index(snapshot_id) for snapshot_id in snapshot_ids(table)]
    assert [read_ids(table, history[place]) for place in places] == [list(range(n + 1)) for n in places]
    return places


@pytest.mark.parametrize(
    ("ref", "places"),
    [
        ({"type": "tag"}, [2, 4]),
        ({"type": "tag", "max_ref_age_ms": 8 * DAY_MS}, [2, 4]),
        ({"type": "tag", "max_ref_age_ms": 6 * DAY_MS}, [4]),
        ({"type": "branch"}, [2, 4]),
        ({"type": "branch", "min_snapshots_to_keep": 2}, [1, 2, 4]),
        ({"type": "branch", "max_snapshot_age_ms": 8 * DAY_MS}, [0, 1, 2, 4]),
    ],
)
def test_tags_and_branches_keep_what_they_say(api, table, ref, places):
    table.put("refs/r", {"snapshot_id": snapshot_ids(table)[2], **ref})
    assert kept(api, table) == places


@pytest.mark.parametrize(
    ("name", "value", "places"),
    [("min-snapshots-to-keep", 3, [2, 3, 4]), ("max-snapshot-age-ms", 8 * DAY_MS, [0, 1, 2, 3, 4])],
)
def test_the_tables_own_properties_keep_more(api, table, name, value, places):
    table.patch("", {"properties": {f"history.expire.{name}": str(value)}})
    assert kept(api, table) == places


def test_old_snapshots_that_a_rollback_made_current_within_the_retention_stay(api, table):
    history, since = snapshot_ids(table), moment()
    table.post("rollback", {"snapshot_id": history[1]})
    table.post("rollback", {"snapshot_id": history[0]})
    assert kept(api, table, keeping_since=since) == [0, 1, 4]


def test_a_tag_that_comes_during_the_vacuum_is_kept(api, table):
    first = snapshot_ids(table)[0]
    assert kept(api, table, at={LISTED: lambda: table.put("refs/late", {"snapshot_id": first})}) == [0, 4]


def test_a_statistics_file_goes_with_its_snapshot_and_not_before(api, table):
    folder, history = Folder(api, table), snapshot_ids(table)
    files = [folder.put(f"metadata/{n}.stats") for n in (0, 4)]
    sizes = {"file-size-in-bytes": 5, "file-footer-size-in-bytes": 1, "blob-metadata": []}
    updates = [
        {
            "action": "set-statistics",
            "statistics": {"snapshot-id": int(one), "statistics-path": path, **sizes},
        }
        for one, path in zip((history[0], history[4]), files, strict=True)
    ]
    table.v1.post("", {"requirements": [], "updates": updates})
    vacuum(api, table)
    assert folder.files().intersection(files) == {files[1]}


def parquet_in(folder, name, row_id):
    path = local_path(folder.root / name)
    pq.write_table(pa.table({"id": [row_id], "part": ["a"]}), path)
    return path


def test_a_file_is_known_however_its_path_is_spelled(api, table):
    folder = Folder(api, table)
    paths = [parquet_in(folder, f"data/{n}.parquet", n) for n in (5, 6, 7)]
    loaded(table).add_files([f"file:{paths[0]}", str(paths[1]), f"file://{paths[2].parent}//{paths[2].name}"])
    vacuum(api, table)
    assert read_ids(table) == list(range(8))


def test_an_old_file_stays_if_a_job_is_about_to_add_it_or_a_writer_just_has(api, table):
    folder = Folder(api, table)
    awaited, adopted, orphan = (parquet_in(folder, f"data/{n}.parquet", n) for n in (5, 6, 7))
    moment()
    table.post("files?wait=0", {"paths": [f"file:{awaited}"]}, expect=202)
    vacuum(api, table, at={DELETING: lambda: loaded(table).add_files([str(adopted)])})
    assert [path.exists() for path in (awaited, adopted, orphan)] == [True, True, False]


@pytest.mark.parametrize("content", [None, b"Obj\x01"], ids=["missing", "cut short"])
def test_an_unreadable_manifest_stops_it_even_if_the_planner_remembers_it(api, table, content):
    folder, metadata = Folder(api, table), loaded(table)
    table.files()
    manifest = metadata.current_snapshot().manifests(metadata.io)[0].manifest_path
    folder.remove(manifest) if content is None else folder.store.write(Location.parse(manifest), content)
    before = folder.files(), snapshot_ids(table)

    error = vacuum(api, table, expect=409)

    assert (error["type"], manifest.rpartition("/")[2] in error["message"]) == ("DamagedTableException", True)
    assert (folder.files(), snapshot_ids(table)) == before


def test_damage_that_only_expiring_snapshots_have_goes_with_them(api, table):
    Folder(api, table).remove(loaded(table).snapshots()[0].manifest_list)
    assert kept(api, table) == [4]


def test_a_table_that_shares_its_files_is_refused(api):
    table, dead = with_a_dead_file(api, "iceberg")
    disable = {"properties": {"gc.enabled": "false"}}
    vacuum(api, table, at={DELETING: lambda: table.patch("", disable)})
    assert dead in Folder(api, table).files()
    assert "gc.enabled=false" in table.post("vacuum", {}, expect=400)["message"]


@pytest.mark.parametrize("leave", ["", "unregister"], ids=["dropped", "unregistered"])
def test_the_files_of_a_table_that_was_in_the_same_folder_stay(any_api, leave):
    location = f"{any_api.tenant.get()['location']}/chosen"
    earlier = table_at(any_api.tenant, location)
    append(earlier, [1])
    folder = Folder(any_api, earlier)
    files = folder.files()
    earlier.v1.post(leave) if leave else earlier.delete()
    later = table_at(any_api.tenant, location)
    append(later, [2])
    append(later, [3])

    error = vacuum(any_api, later, expect=409)

    assert "has files in the same folder" in error["message"]
    assert (files < folder.files(), len(snapshot_ids(later))) == (True, 2)


def test_a_registered_table_that_has_gone_on_elsewhere_keeps_its_later_files(api):
    table = table_at(api.tenant, f"{api.tenant.get()['location']}/chosen")
    append(table, [1])
    earlier = table.get()["metadata_location"]
    append(table, [2])
    folder = Folder(api, table)
    files = folder.files()
    table.v1.post("unregister")
    api.tenant.post("namespaces/db/register", {"name": table.name, "location": earlier})

    assert "Another table" in vacuum(api, table, expect=409)["message"]
    assert folder.files() == files


def test_every_folder_that_the_table_has_written_to_is_swept(api):
    root = api.tenant.get()["location"]
    table = table_at(api.tenant, f"{root}/first", **{"write.data.path": f"{root}/second"})
    append(table, [1])
    [dead] = table.files()
    loaded(table).overwrite(pa.table({"id": [2]}))
    vacuum(api, table)
    assert (read_ids(table), local_path(Location.parse(dead["path"])).exists()) == ([2], False)
