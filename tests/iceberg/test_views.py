import uuid

from tests.iceberg.bodies import (
    Entry,
    create_view,
    field,
    identifier,
    register,
    requirement,
    set_properties,
    set_ref,
    struct,
    table_names,
    table_request,
    update,
    view_request,
    view_version,
)


def replacing(*dialects, **others):
    return [
        update("add-view-version", view_version=view_version(*dialects, **others)),
        update("set-current-view-version", view_version_id=-1),
    ]


def ids(members):
    return [member["version-id"] for member in members]


def test_a_view_is_created_replaced_renamed_and_dropped(api):
    tenant = api.operator.new_tenant()
    view = create_view(tenant)
    schema = struct(field(7, "n", "int"))
    metadata = view.commit(
        update("add-schema", schema=schema), *replacing(sql="select 2", schema_id=-1, timestamp_ms=2000)
    )
    assert (metadata["current-version-id"], metadata["versions"][1]["schema-id"]) == (2, 1)
    assert metadata["schemas"][1] == schema | {"schema-id": 1}
    assert metadata["version-log"] == [
        {"timestamp-ms": 1000, "version-id": 1},
        {"timestamp-ms": 2000, "version-id": 2},
    ]
    tenant.v1.post("views/rename", {"source": identifier("v"), "destination": identifier("w")}, expect=204)
    renamed = Entry(tenant, "w", "views")
    assert (view.send("HEAD").status_code, renamed.send("HEAD").status_code) == (404, 204)
    assert tenant.v1.get("namespaces/db/views")["identifiers"] == [identifier("w")]
    assert renamed.metadata() == metadata
    renamed.delete(expect=204)
    assert renamed.get(expect=404)["type"] == "NoSuchViewException"


def test_an_equal_version_keeps_its_id(tenant):
    view = create_view(tenant)
    before = view.get()
    view.commit(*replacing(timestamp_ms=9000, version_id=5))
    assert view.get() == before
    view.commit(*replacing(sql="select 2"))
    metadata = view.commit(*replacing())
    assert (ids(metadata["versions"]), ids(metadata["version-log"])) == ([1, 2], [1, 2, 1])


def test_old_versions_expire_with_their_log(tenant):
    view = create_view(tenant, properties={"version.history.num-entries": "2"})
    metadata = [view.commit(*replacing(sql=f"select {n}")) for n in (2, 3, 4)][-1]
    assert (ids(metadata["versions"]), ids(metadata["version-log"])) == ([3, 4], [3, 4])


def test_a_dialect_is_dropped_only_when_the_view_allows_it(tenant):
    view = create_view(tenant)
    assert "loss of view dialects" in view.refusal(*replacing("trino"))
    allowing = set_properties({"replace.drop-dialect.allowed": "true"})
    assert view.commit(allowing, *replacing("trino"))["current-version-id"] == 2


def test_properties_and_location_change_when_the_uuid_is_as_required(tenant):
    view = create_view(tenant, properties={"a": "1"})
    before = view.metadata()
    moved = f"{before['location']}/moved"
    changes = [
        set_properties({"b": "2"}),
        update("remove-properties", removals=["a"]),
        update("set-location", location=moved),
    ]
    other = requirement("view-uuid", uuid=str(uuid.uuid4()))
    assert "view UUID does not match" in view.refusal(*changes, requirements=[other], status=409)
    after = view.commit(*changes, requirements=[requirement("view-uuid", uuid=before["view-uuid"])])
    assert after == before | {"properties": {"b": "2"}, "location": moved}


def test_updates_that_would_break_the_view_are_refused_by_cause(tenant):
    view = create_view(tenant)
    for cause, updates in {
        "multiple queries for dialect spark": replacing("spark", "SPARK"),
        "a null character": replacing(default_namespace=["\0"]),
        "unknown schema: 4": replacing(schema_id=4),
        "version-id must be between": replacing(sql="a", version_id=2**31 - 1) + replacing(sql="b"),
        "unknown version: 4": [update("set-current-view-version", view_version_id=4)],
        "Cannot reassign uuid": [update("assign-uuid", uuid=str(uuid.uuid4()))],
        "Unsupported format version: 2": [update("upgrade-format-version", format_version=2)],
        "Unknown update action: set-snapshot-ref": [set_ref("main", 1)],
        "must be positive": [set_properties({"version.history.num-entries": "0"})],
    }.items():
        assert cause in view.refusal(*updates)
    assert "Unknown view requirement" in view.refusal(requirements=[requirement("create")])


def test_tables_and_views_share_names_but_not_routes(tenant, table):
    create_view(tenant)
    assert tenant.v1.post("namespaces/db/views", view_request("t"), expect=409)["message"] == (
        "Table with same name already exists: db.t"
    )
    assert tenant.v1.post("namespaces/db/tables", table_request("v"), expect=409)["message"] == (
        "View with same name already exists: db.v"
    )
    assert Entry(tenant, "v").delete(expect=404)["type"] == "NoSuchTableException"
    assert Entry(tenant, "t", "views").delete(expect=404)["type"] == "NoSuchViewException"
    assert table_names(tenant) == ["t"]


def test_a_dropped_view_is_registered_again_but_never_as_a_table(tenant):
    view = create_view(tenant)
    loaded = view.get()
    view.delete()
    assert "a view's metadata" in register(tenant, "t", loaded["metadata-location"], expect=400)["message"]
    body = {"name": "w", "metadata-location": loaded["metadata-location"]}
    assert tenant.v1.post("namespaces/db/register-view", body) == loaded


def test_dropping_a_view_never_purges_a_folder_that_was_chosen_for_it(roaming, outside):
    create_view(roaming, "chosen", location=str(outside)).delete()
    create_view(roaming, "default").delete()
    assert {item["name"]: item["purge"] for item in roaming.get("dropped")["items"]} == {
        "chosen": False,
        "default": True,
    }
