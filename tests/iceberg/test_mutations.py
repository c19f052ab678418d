"""Valid requests with one part changed at random. None may be a 5xx, or leave what cannot be used."""

import random

import orjson
import pytest

from tests.iceberg.bodies import (
    SCHEMA,
    append_to,
    create_table,
    field,
    partition,
    requirement,
    set_properties,
    set_ref,
    sort_key,
    statistics_file,
    struct,
    table_names,
    table_request,
    update,
    use_schema,
    view_request,
)
from tests.support.mutation import mutated

ROUNDS = 50
NESTED = struct(
    *SCHEMA["fields"],
    field(4, "point", struct(field(7, "x", "decimal(9, 2)", write_default="1.00", doc="x"))),
    field(5, "list", {"type": "list", "element-id": 8, "element": "fixed[2]", "element-required": True}),
    field(
        6,
        "map",
        {
            "type": "map",
            "key-id": 9,
            "key": "int",
            "value-id": 10,
            "value": "variant",
            "value-required": False,
        },
    ),
) | {"identifier-field-ids": [1]}
SPEC = {"fields": [partition(2, "day", "d", field_id=1000)]}
ORDER = {"fields": [sort_key(1)]}


def every_update(metadata):
    append, file = append_to(metadata, 1), statistics_file(1, f"{metadata['location']}/stats")
    return {
        "requirements": [*append["requirements"], requirement("table-uuid", uuid=metadata["table-uuid"])],
        "updates": [
            update("upgrade-format-version", format_version=3),
            *use_schema(NESTED),
            update("add-spec", spec=SPEC),
            update("set-default-spec", spec_id=-1),
            update("add-sort-order", sort_order=ORDER),
            update("set-default-sort-order", sort_order_id=-1),
            *append["updates"],
            set_ref("tag", 1, "tag", max_ref_age_ms=5),
            update("set-statistics", statistics=file),
            update("set-partition-statistics", partition_statistics=file),
            update("add-encryption-key", encryption_key={"key-id": "k", "encrypted-key-metadata": "AAEC"}),
            set_properties({"write.metadata.previous-versions-max": "1", "gc.enabled": "true"}),
            update("remove-schemas", schema_ids=[0]),
            update("remove-snapshots", snapshot_ids=[5]),
        ],
    }


def accepts(client, path, body):
    response = client.send("POST", path, json=body)
    assert response.status_code < 500, body
    return response.ok


def ensure_usable(tenant, name):
    table = tenant.table(name)
    for path in ("", "schemas", "partition-spec", "snapshots"):
        table.get(path)
    table.v1.post("", {"updates": [set_properties({"write.metadata.previous-versions-max": "5"})]})


@pytest.fixture
def chance():
    return random.Random(1)


def test_mutated_commits(api, chance):
    tenant, outcomes = api.operator.new_tenant(), [True]
    for number in range(ROUNDS):
        if outcomes[-1]:
            table = create_table(tenant, f"t{number}", version=3)
            body = every_update(table.metadata())
        outcomes.append(accepts(table, "", mutated(body, chance)))
        if outcomes[-1]:
            ensure_usable(tenant, table.name)
    assert set(outcomes[1:]) == {True, False}


def test_mutated_creates(tenant, chance):
    layout = {"schema": NESTED, "partition_spec": SPEC, "write_order": ORDER, "stage_create": False}
    outcomes = set()
    for number in range(ROUNDS):
        table = table_request(f"t{number}", properties={"format-version": "3"}, **layout)
        outcomes.add(accepts(tenant.v1, "namespaces/db/tables", mutated(table, chance)))
        view = view_request(f"v{number}", properties={"version.history.num-entries": "1"})
        outcomes.add(accepts(tenant.v1, "namespaces/db/views", mutated(view, chance)))
    assert outcomes == {True, False}
    for name in table_names(tenant):
        ensure_usable(tenant, name)


def test_mutated_metadata_files(roaming, outside, chance):
    table = create_table(roaming, version=3, location=str(outside))
    table.post("", every_update(table.metadata()))
    metadata, file, outcomes = table.post("unregister")["metadata"], outside / "x.metadata.json", set()
    for _ in range(ROUNDS):
        file.write_bytes(orjson.dumps(mutated(metadata, chance)))
        accepted = accepts(
            roaming.v1, "namespaces/db/register", {"name": "t", "metadata-location": str(file)}
        )
        outcomes.add(accepted)
        if accepted:
            ensure_usable(roaming, "t")
            table.post("unregister")
    assert outcomes == {True, False}
