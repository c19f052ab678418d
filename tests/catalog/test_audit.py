from catalog_store.catalog import audit
from catalog_store.catalog.store import audit as audit_store
from catalog_store.model.clock import HOUR_MS
from catalog_store.model.errors import UnavailableError
from tests.support.client import Client
from tests.support.tables import ICEBERG_SCHEMA, ID, ID_COLUMNS, stored_rows, unique, view_request, with_token


def changes(api, tenant):
    """Each kind of change in turn, with the action and target that it must log."""
    operator, guest = with_token(tenant, api.operator.token), "principals/guest"
    table, moved = "namespaces/db/tables/t", "namespaces/db/tables/u"
    v1, view = tenant.v1.base, {"namespace": ["db"], "name": "v"}
    commit = {"updates": [{"action": "set-properties", "updates": {"by": "engine"}}]}
    yield "tenant.update", tenant.name, operator, "PUT", "", {"properties": {"a": "1"}}
    yield "namespace.create", "a.b", tenant, "POST", "namespaces", {"name": ["a", "b"]}
    yield "namespace.update", "a", tenant, "PATCH", "namespaces/a", {"properties": {"k": "v"}}
    yield "namespace.drop", "a.b", tenant, "DELETE", "namespaces/a%1Fb", None
    yield "principal.create", "guest", tenant, "POST", "principals", {"name": "guest", "role": "none"}
    yield "principal.update", "guest", tenant, "PATCH", guest, {"role": "reader"}
    yield "principal.rotate", "guest", tenant, "POST", f"{guest}/rotate", None
    yield "grant.set", "guest", tenant, "POST", f"{guest}/grants", {"role": "writer", "namespace": "db"}
    grant = tenant.get(f"{guest}/grants")["items"][0]["id"]
    yield "grant.delete", "guest", tenant, "DELETE", f"{guest}/grants/{grant}", None
    yield "principal.delete", "guest", tenant, "DELETE", guest, None
    yield "table.create", "db.t", tenant, "POST", "namespaces/db/tables", {"name": "t", "columns": ID_COLUMNS}
    yield "table.update", "db.t", tenant, "PATCH", table, {"properties": {"k": "v"}}
    yield "table.commit", "db.t", tenant, "POST", f"{v1}/{table}", commit
    yield "table.schema", "db.t", tenant, "PATCH", f"{table}/schema", {"rename": {"id": "key"}}
    yield "table.partitioning", "db.t", tenant, "PUT", f"{table}/partition-spec", {"partition_by": ["key"]}
    yield "job.submit", "db.t", tenant, "POST", f"{table}/rows/delete?wait=0", {"filter": {"key": 1}}
    job = tenant.get("jobs")["items"][0]["id"]
    yield "job.cancel", job, tenant, "DELETE", f"jobs/{job}", None
    yield "table.rename", "db.t", tenant, "PATCH", table, {"name": "u"}
    described = tenant.get(moved)
    yield "table.drop", "db.u", tenant, "DELETE", moved, None
    yield "table.restore", "db.u", tenant, "POST", f"dropped/{described['id']}/restore", None
    yield "table.unregister", "db.u", tenant, "POST", f"{v1}/{moved}/unregister", None
    registration = {"name": "u", "location": described["metadata_location"]}
    yield "table.register", "db.u", tenant, "POST", "namespaces/db/register", registration
    staged = {"name": "s", "schema": ICEBERG_SCHEMA, "stage-create": True}
    yield "table.stage", "db.s", tenant, "POST", f"{v1}/namespaces/db/tables", staged
    yield "view.create", "db.v", tenant, "POST", f"{v1}/namespaces/db/views", view_request("v")
    yield "view.commit", "db.v", tenant, "POST", f"{v1}/namespaces/db/views/v", commit
    rename = {"source": view, "destination": view | {"name": "w"}}
    yield "view.rename", "db.v", tenant, "POST", f"{v1}/views/rename", rename
    yield "view.drop", "db.w", tenant, "DELETE", f"{v1}/namespaces/db/views/w", None


def test_every_change_is_logged_in_its_own_transaction(own_api, monkeypatch):
    tenant, expected = own_api.operator.new_tenant(), []

    def fail(*_arguments):
        raise UnavailableError("The log is full.")

    for action, target, client, method, path, body in changes(own_api, tenant):
        before = stored_rows(own_api)
        with monkeypatch.context() as patch:
            patch.setattr(audit_store, "append", fail)
            assert client.send(method, path, json=body).status_code == 503, action
        assert stored_rows(own_api) == before, action
        response = client.send(method, path, json=body)
        assert response.ok, response.text
        actor = "admin" if client is tenant else "operator"
        expected.insert(0, (actor, action, target, response.headers["X-Request-Id"], False, 1))
    keys = ("actor", "action", "target", "request_id", "refused", "count")
    assert [tuple(map(record.get, keys)) for record in tenant.get("audit")["items"][:-3]] == expected


def test_the_log_is_filtered_and_paged_newest_first(tenant):
    for name in "abc":
        tenant.new_table(ID, name)
    tenant.post("namespaces/db/tables", {"name": "a", "columns": ID_COLUMNS}, expect=409)

    def targets(query):
        page = tenant.get(f"audit?{query}")
        return [record["target"] for record in page["items"]], page["next_page_token"]

    first, token = targets("action=table.create&page_size=2")
    assert (first, targets(f"action=table.create&page_token={token}")) == (["db.c", "db.b"], (["db.a"], None))
    assert targets("actor=operator") == (["admin", tenant.name], None)
    assert targets("target=db.b&actor=admin") == (["db.b"], None)
    assert tenant.get("audit?page_token=YWJj", expect=400)["field"] == "page_token"


def test_refusals_share_one_record_an_hour_for_each_caller_route_and_target(api, tenant, monkeypatch):
    reader, other = tenant.new_principal("reader", "r"), api.operator.new_tenant()
    for hour, times in ((1, 5), (1, 2), (2, 1)):
        monkeypatch.setattr(audit, "now_ms", lambda hour=hour: hour * HOUR_MS)
        for _ in range(times):
            reader.delete("namespaces/n0", expect=403)
        api.catalog.audit_log.flush()
    with_token(other, reader.token).get(expect=404)

    records = tenant.get("audit?actor=r")["items"]
    drop = "DELETE /api/v1/tenants/<tenant>/namespaces/<namespace>", f"{tenant.base}/namespaces/n0", True
    assert [(r["action"], r["target"], r["refused"], r["count"]) for r in records] == [
        ("GET /api/v1/tenants/<tenant>", other.base, True, 1),
        (*drop, 1),
        (*drop, 7),
    ]
    assert records[1]["details"] == {"reason": "r has the role reader, which lacks the right to define."}
    assert other.get("audit?actor=r")["items"] == []


def test_unknown_tokens_and_spanning_principals_are_in_the_operators_log(own_api, monkeypatch):
    monkeypatch.setattr(audit, "now_ms", lambda: HOUR_MS)
    own_api.operator.post("/api/v1/principals", {"name": "watcher", "role": "metrics"})
    for _ in range(10):
        Client(own_api.url, unique("lw_")).get("/api/v1/tenants/acme", expect=401)
    records = own_api.operator.get("/api/v1/audit")["items"]
    assert [(r["actor"], r["action"], r["count"]) for r in records] == [
        ("anonymous", "GET /api/v1/tenants/<tenant>", 10),
        ("operator", "principal.create", 1),
    ]
    assert "lw_" not in str(records)


def test_each_refused_target_has_its_own_record_up_to_a_bound(tenant, monkeypatch):
    monkeypatch.setattr(audit, "now_ms", lambda: HOUR_MS)
    monkeypatch.setattr(audit, "MAX_REFUSED_TARGETS", 2)
    reader = tenant.new_principal("reader", "r")
    for name in "abcda":
        reader.delete(f"namespaces/{name}", expect=403)
    counts = {one["target"].rpartition("/")[2]: one["count"] for one in tenant.get("audit?actor=r")["items"]}
    assert counts == {"a": 2, "b": 1, "other targets": 2}


def test_a_tenants_principal_is_told_from_one_of_the_same_name_that_spans_tenants(own_api):
    tenant = own_api.operator.new_tenant()
    name = unique()
    spanning = own_api.operator.post("/api/v1/principals", {"name": name, "role": "operator"})
    for client in (tenant.new_principal("writer", name), with_token(tenant, spanning["client_secret"])):
        client.post(
            f"namespaces/db/tables/{tenant.new_table(ID).name}/rows/delete?wait=0",
            {"filter": {"id": 1}},
            expect=202,
        )
        claim = own_api.catalog.job_queue.claim("write")
        with own_api.catalog.resources.database.write() as connection:
            audit.append(connection, claim.scope.caller, claim.job.tenant_id, "table.commit", "by a job")
    records = tenant.get(f"audit?actor={name}")["items"][::-1]
    assert [(record["action"], record["actor_spans_tenants"]) for record in records] == [
        ("job.submit", False),
        ("table.commit", False),
        ("job.submit", True),
        ("table.commit", True),
    ]
    assert tenant.post("principals", {"name": f" {name}", "role": "reader"}, expect=400)["field"] == "name"
