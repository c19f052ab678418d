"""No table can take, name or delete files that are not its own."""

import re
from pathlib import Path

import orjson
import pytest

from catalog_store.formats.iceberg.properties import for_worker
from catalog_store.model.location import Location
from catalog_store.model.records import JOBS_FOLDER
from tests.iceberg.bodies import (
    SCHEMA,
    Entry,
    at_once,
    create_table,
    create_view,
    creation_of,
    files_in,
    hyphenated,
    identifier,
    register,
    requirement,
    set_properties,
    snapshot_of,
    stage_table,
    statistics_file,
    store_of,
    table_request,
    update,
    use_schema,
    view_request,
)
from tests.support.client import Client

WRITE_PATHS = [
    "write.data.path",
    "write.metadata.path",
    "write.object-storage.path",
    "write.folder-storage.path",
]


def root_of(table):
    return table.metadata()["location"].rpartition("/")[0]


def attempts(table, view, location):
    """Every request that gives a table or a view a folder, as a path and a body."""
    moving = update("set-location", location=location)
    creating = {"requirements": [requirement("create")], "updates": [*use_schema(SCHEMA), moving]}
    yield "namespaces/db/tables", table_request("new", location=location)
    yield "namespaces/db/tables", table_request("new", location=location, stage_create=True)
    yield "namespaces/db/tables", table_request("new", properties={"write.data.path": location})
    yield "namespaces/db/tables/new", creating
    yield "namespaces/db/views", view_request("new", location=location)
    yield (
        "transactions/commit",
        {"table-changes": [{"identifier": identifier(table.name), "updates": [moving]}]},
    )
    yield table.base, {"updates": [moving]}
    yield view.base, {"updates": [moving]}
    yield view.base, {"updates": [set_properties({"write.metadata.path": location})]}
    yield from ((table.base, {"updates": [set_properties({key: location})]}) for key in WRITE_PATHS)


def test_default_locations_hold_ids_only_and_a_tenant_made_again_inherits_none(local_api):
    tenant = local_api.operator.new_tenant()
    old = create_table(tenant).get()
    warehouse = re.escape(str(local_api.catalog.resources.warehouse.root))
    assert re.fullmatch(warehouse + "(/[0-9a-f]{32}){2}", old["metadata"]["location"])
    local_api.operator.delete(f"{tenant.base}?cascade=true")
    again = local_api.operator.new_tenant(tenant.name)
    register(again, "t", old["metadata-location"], expect=403)
    again.v1.post("namespaces/db/tables", table_request(location=old["metadata"]["location"]), expect=403)


def test_no_request_takes_a_folder_that_is_not_the_tenants_or_that_overlaps_another(api):
    tenant, foreign = api.operator.new_tenant(), create_table(api.operator.new_tenant())
    table, view, neighbour = (
        create_table(tenant),
        create_view(tenant),
        create_table(tenant, "n").metadata()["location"],
    )
    root, staged = root_of(table), stage_table(tenant, "s")["location"]
    respelled = neighbour.replace("s3://", "s3a://").replace("file://", "file:") + "/"
    warehouse = root.rpartition("/")[0]
    before = table.metadata(), view.metadata(), files_in(api, warehouse)
    forbidden = [foreign.metadata()["location"], f"{root}-sibling", root, f"{root}/{JOBS_FOLDER}/x"]
    for location in [*forbidden, respelled, f"{neighbour}/data", staged]:
        for path, body in attempts(table, view, location):
            assert tenant.v1.post(path, body, expect=403)["field"] == "location"
    assert (table.metadata(), view.metadata(), files_in(api, warehouse)) == before


def test_a_location_that_could_be_read_two_ways_is_refused(tenant, table):
    root = root_of(table)
    tails = ["../x", "./x", "%2e%2e/x", "a*", "${user}", "a?b", "a#b", "a\\b", "a\nb", "x" * 256]
    path = root.removeprefix("file://")
    others = [
        "relative/x",
        f"/{path}/x",
        f"file://localhost{path}/x",
        "s3://bucket/a//b",
        "s3://bucket/é",
        f"gs:/{path}",
    ]
    for location in [*(f"{root}/{tail}" for tail in tails), *others]:
        table.refusal(update("set-location", location=location))
        table.refusal(set_properties({"write.data.path": location}))


def test_folders_are_compared_whole(roaming, outside):
    for name in ("ab", "a", "a-b", "a_"):
        create_table(roaming, name, location=str(outside / name))
    for location in (outside, f"{outside}-next", outside.parent):
        roaming.v1.post("namespaces/db/tables", table_request(location=str(location)), expect=403)


def test_a_table_that_moves_keeps_its_old_folder_too(roaming, outside):
    table = create_table(roaming, location=str(outside / "old"))
    table.commit(update("set-location", location=str(outside / "new")))
    assert table.get()["metadata-location"].startswith(f"{outside}/new/metadata/00001-")
    roaming.v1.post("namespaces/db/tables", table_request("u", location=str(outside / "old")), expect=403)


def test_no_table_takes_a_folder_around_the_tenants_own(local_api, outside):
    storage = {"location": str(outside / "root")}
    tenant = local_api.operator.new_tenant(storage=storage, allowed_locations=[str(outside)])
    tenant.v1.post("namespaces/db/tables", table_request(location=str(outside / "root")), expect=403)


def test_choosing_a_folder_takes_the_right_to_write_throughout_the_tenant(tenant, table):
    left = create_table(tenant, "left").post("unregister")
    limited = tenant.new_principal("none", "limited")
    tenant.post("principals/limited/grants", {"role": "writer", "namespace": "db"})
    own = create_table(limited, "own")
    own.refusal(update("set-location", location=left["metadata"]["location"]), status=403)
    register(limited, "taken", left["metadata-location"], expect=403)
    Entry(limited, "staged").post("", creation_of(stage_table(limited, "staged")), expect=200)


def test_of_concurrent_creates_at_overlapping_locations_one_succeeds(api, twin):
    tenant = api.operator.new_tenant()
    folder = f"{root_of(create_table(tenant))}/contested"

    def create(number):
        client = Client((api, twin)[number % 2].url, tenant.token, tenant.v1.base)
        body = table_request(f"t{number}", location=folder + "/deeper" * number)
        return client.send("POST", "namespaces/db/tables", json=body).status_code

    assert sorted(at_once(create, range(8))) == [200] + [403] * 7
    assert len(files_in(api, folder)) == 1


def test_a_folder_that_is_taken_after_the_first_check_is_still_refused(api, twin, before_next_write):
    table = create_table(api.operator.new_tenant())
    folder = f"{root_of(table)}/contested"
    rival = Client(twin.url, table.token, table.tenant.v1.base)
    before_next_write(lambda: rival.post("namespaces/db/tables", table_request("u", location=f"{folder}/u")))
    table.refusal(update("set-location", location=folder), status=403)


def test_a_commit_cannot_name_a_file_outside_its_table(tenant, table):
    metadata, neighbour = table.append(1), create_table(tenant, "n").metadata()["location"]
    own = metadata["location"]
    for path in [f"{neighbour}/x", f"{own}-x/x", f"{own}/../x", "metadata/x"]:
        file = statistics_file(1, path)
        table.refusal(update("add-snapshot", snapshot=snapshot_of(metadata, 2, manifest_list=path)))
        table.refusal(update("set-statistics", statistics=file))
        table.refusal(update("set-partition-statistics", partition_statistics=file))


def test_properties_cannot_configure_storage_or_name_a_class(tenant, table):
    view = create_view(tenant)
    keys = [
        "io-impl",
        "py-io-impl",
        "write.location-provider.impl",
        "S3.Endpoint",
        "s3.signer.uri",
        "uri",
        "token",
    ]
    for key in [
        *keys,
        "client.factory",
        "fs.defaultFS",
        "parquet.crypto.factory.class",
        "encryption.kms-impl",
    ]:
        properties = {key: "x"}
        assert "is refused" in table.refusal(set_properties(properties))
        assert "is refused" in view.refusal(set_properties(properties))
        error = tenant.v1.post(
            "namespaces/db/tables", table_request("new", properties=properties), expect=400
        )
        assert error["field"] == f"properties.{key}"


def test_the_worker_sees_only_the_properties_that_are_known_to_be_harmless():
    harmless = {"write.target-file-size-bytes": "1", "schema.name-mapping.default": "[]"}
    assert (
        for_worker(harmless | {"encryption.key-id": "k", "parquet.compression": "x", "owner": "a"})
        == harmless
    )


@pytest.fixture
def forge(roaming, outside):
    """Writes a metadata file in `outside`, with the changes given."""
    left = create_table(roaming, "left", location=str(outside / "left")).post("unregister")

    def write(folder="left", **changes):
        path = outside / folder / "forged.metadata.json"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(orjson.dumps(left["metadata"] | hyphenated(changes)))
        return path

    return write


def test_register_reads_nothing_outside_the_tenants_folders(local_api, roaming, table, tmp_path, monkeypatch):
    reads = []
    monkeypatch.setattr(store_of(local_api), "read", lambda location, **_: reads.append(location))
    for path in (table.get()["metadata-location"], tmp_path / "absent.metadata.json"):
        assert register(roaming, "t", path, expect=403)["field"] == "metadata-location"
    assert reads == []


def test_register_checks_all_that_the_file_names(roaming, table, outside, forge):
    foreign, live = table.metadata(), create_table(roaming, "live").get()
    for status, changes in [
        (400, {"folder": "elsewhere"}),
        (400, {"location": foreign["location"]}),
        (
            403,
            {"location": foreign["location"], "properties": {"write.metadata.path": str(outside / "left")}},
        ),
        (403, {"properties": {"write.data.path": live["metadata"]["location"]}}),
        (400, {"properties": {"io-impl": "x"}}),
        (400, {"snapshots": [snapshot_of(foreign, 1)], "last_sequence_number": 1}),
        (400, {"statistics": [statistics_file(1, f"{foreign['location']}/x")]}),
    ]:
        register(roaming, "t", forge(**changes), expect=status)
    register(roaming, "second-name", live["metadata-location"], expect=403)
    register(roaming, "t", forge(), expect=200)
    register(roaming, "t", live["metadata-location"], overwrite=True, expect=403)


def test_a_registered_log_cannot_have_other_files_deleted(roaming, table, outside, forge):
    data, own = outside / "left" / "data.parquet", outside / "left" / "old.metadata.json"
    foreign = Path("/", Location.parse(table.get()["metadata-location"]).key)
    for file in (data, own):
        file.touch()
    climbing = f"{outside}/left{'/..' * len(outside.parts)}{foreign}"
    log = [{"timestamp-ms": 1, "metadata-file": str(file)} for file in (foreign, climbing, data, own)]
    deleting = {
        "write.metadata.previous-versions-max": "1",
        "write.metadata.delete-after-commit.enabled": "true",
    }
    register(roaming, "t", forge(metadata_log=log, properties=deleting))
    Entry(roaming, "t").append(1)
    assert [file.exists() for file in (foreign, data, own)] == [True, True, False]
