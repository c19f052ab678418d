from catalog_store.model.errors import UnavailableError
from tests.iceberg.bodies import (
    Entry,
    append_to,
    at_once,
    create_table,
    field,
    identifier,
    new_key,
    requirement,
    set_properties,
    struct,
    table_names,
    table_request,
    update,
    use_schema,
    view_request,
)
from tests.support.client import Client


def test_every_kind_of_write_is_answered_again_and_not_repeated(api):
    tenant = api.operator.new_tenant()

    def twice(method, path, body=None):
        key = new_key()
        first, second = (tenant.v1.send(method, path, json=body, headers=key) for _ in range(2))
        assert first.ok, first.text
        assert (second.status_code, second.content) == (first.status_code, first.content)
        assert [response.headers.get("Idempotent-Replayed") for response in (first, second)] == [None, "true"]
        return first.json() if first.content else None

    change = {"updates": [set_properties({"a": "1"})]}
    twice("POST", "namespaces/db/properties", {"updates": {"a": "1"}})
    twice("POST", "namespaces/db/properties", {"removals": ["a"]})
    twice("POST", "namespaces/db/tables", table_request("staged", stage_create=True))
    for kind, request, route in (
        ("tables", table_request("a"), "register"),
        ("views", view_request("a"), "register-view"),
    ):
        twice("POST", f"namespaces/db/{kind}", request)
        file = twice("POST", f"namespaces/db/{kind}/a", change)["metadata-location"]
        twice("POST", f"{kind}/rename", {"source": identifier("a"), "destination": identifier("b")})
        twice("DELETE", f"namespaces/db/{kind}/b")
        twice("POST", f"namespaces/db/{route}", {"name": kind, "metadata-location": file})
    twice("POST", "transactions/commit", {"table-changes": [change | {"identifier": identifier("tables")}]})
    twice("POST", "namespaces/db/tables/tables/unregister")
    twice("POST", "namespaces", {"namespace": ["n"], "properties": {"a": "1"}})
    twice("DELETE", "namespaces/n")


def test_a_commit_that_changed_nothing_changes_nothing_when_it_is_resent_later(table):
    key, commit = new_key(), {"updates": [update("remove-properties", removals=["a"])]}
    table.post("", commit, headers=key)
    table.commit(set_properties({"a": "1"}))
    assert table.post("", commit, headers=key)["metadata"]["properties"]["a"] == "1"


def test_a_refusal_is_final(tenant, table):
    key = new_key()
    refusal = tenant.v1.post("namespaces/db/tables", table_request(), headers=key, expect=409)
    table.delete()
    assert tenant.v1.post("namespaces/db/tables", table_request(), headers=key, expect=409) == refusal
    assert table_names(tenant) == []


def test_a_server_failure_is_not_final(api, before_next_write):
    def fail():
        raise UnavailableError("Storage failed.")

    tenant, key = api.operator.new_tenant(), new_key()
    before_next_write(fail)
    for status in (503, 200):
        tenant.v1.post("namespaces/db/tables", table_request(), headers=key, expect=status)


def test_a_key_belongs_to_one_request_of_one_principal(tenant):
    key, other = new_key(), tenant.new_principal("writer")
    tenant.v1.post("namespaces/db/tables", table_request("a"), headers=key)
    assert (
        tenant.v1.post("namespaces/db/tables", table_request("b"), headers=key, expect=400)["field"]
        == "Idempotency-Key"
    )
    other.v1.post("namespaces/db/tables", table_request("c"), headers=key)
    assert table_names(tenant) == ["a", "c"]


def test_concurrent_duplicates_on_two_instances_all_get_the_one_result(api, twin):
    tenant = api.operator.new_tenant()

    def answers(path, body):
        key = new_key()
        clients = [Client(server.url, tenant.token, tenant.v1.base) for server in (api, twin) * 4]
        return at_once(lambda client: client.post(path, body, headers=key, expect=200), clients)

    assert answers("namespaces", {"namespace": ["n"]}) == [{"namespace": ["n"], "properties": {}}] * 8
    evolving = {
        "requirements": [requirement("current-schema-id", current_schema_id=0)],
        "updates": use_schema(struct(field(1, "id", "long"))),
    }
    for path, body in (("tables", table_request()), ("tables/t", evolving), ("views", view_request())):
        assert len({answer["metadata-location"] for answer in answers(f"namespaces/db/{path}", body)}) == 1


def test_a_duplicate_cannot_commit_once_its_key_was_answered_with_a_refusal(api, twin, before_next_write):
    tenant, key = api.operator.new_tenant(), new_key()
    table, rival = create_table(tenant), Entry(tenant, "t", url=twin.url)
    commit = append_to(table.metadata(), 1)

    def refused_meanwhile():
        rival.post(
            f"{tenant.v1.base}/tables/rename", {"source": identifier("t"), "destination": identifier("u")}
        )
        rival.post("", commit, headers=key, expect=404)
        rival.post(
            f"{tenant.v1.base}/tables/rename", {"source": identifier("u"), "destination": identifier("t")}
        )

    before_next_write(refused_meanwhile)
    table.post("", commit, headers=key, expect=404)
    assert table.metadata()["snapshots"] == []


def test_a_replayed_create_gives_no_credentials_once_the_table_is_dropped(s3_api):
    tenant, key = s3_api.operator.new_tenant(), new_key()
    created = tenant.v1.post("namespaces/db/tables", table_request(), headers=key)
    assert "s3.session-token" in created["config"]
    Entry(tenant, "t").delete()
    replayed = tenant.v1.post("namespaces/db/tables", table_request(), headers=key)
    assert replayed == {name: created[name] for name in ("metadata-location", "metadata")}
