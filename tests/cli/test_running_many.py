"""The commands for templates, quotas, restores, maintenance and queries across tenants."""

import pytest

from tests.cli.commands import Commands
from tests.support.tables import ID, append, unique

TEMPLATE = (
    "namespaces:\n- name: app\n  tables:\n  - name: users\n    columns:\n    - {name: id, type: int64}\n"
)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "template.yaml").write_text(TEMPLATE)
    return path


def test_a_template_is_printed_as_put_takes_it_and_makes_a_tenant_with_a_quota(local_api, file):
    lakeward, template, tenant = Commands(local_api.operator), unique(), unique()
    assert lakeward("template", "put", template, file).stdout == f"{template} is at version 1.\n"
    file.write_text(lakeward("template", "show", template).stdout)
    assert lakeward.json("template", "put", template, file)["version"] == 1

    lakeward(
        "tenant",
        "create",
        tenant,
        "--template",
        template,
        "--quota",
        "max_tables=3",
        "--quota",
        "max_bytes=9",
    )
    quota = lakeward.json("tenant", "update", tenant, "--quota", "max_bytes=none")["quota"]
    assert (quota["max_tables"], quota["max_bytes"]) == (3, None)
    assert [table["name"] for table in lakeward.json("table", "list", tenant)] == ["users"]
    assert [template, "1", "1", "0"] in [line[:4] for line in lakeward.lines("template", "list")]
    lakeward("template", "delete", template, exit_code=1)


def test_a_tenant_is_restored(local_api):
    lakeward, tenant = Commands(local_api.operator), local_api.operator.new_tenant()
    append(table := tenant.new_table(ID, "t"), [1]), append(table, [2])
    first = table.snapshots()[-1]
    shown = lakeward.lines("tenant", "restore", tenant.name, "--as-of", first["committed_at"])
    assert (shown[1][:3], table.get()["snapshot_id"]) == (["db", "t", "restored"], first["snapshot_id"])


@pytest.mark.long
def test_a_rollout_reports_each_tenant_and_fails_if_one_is_left_behind(local_server, file):
    lakeward, template, tenants = Commands(local_server.operator), unique(), [unique("a"), unique("b")]
    lakeward("template", "put", template, file)
    for tenant in tenants:
        lakeward("tenant", "create", tenant, "--template", template)
    lakeward("tenant", "update", tenants[1], "--state", "read_only")
    file.write_text(TEMPLATE + "    - {name: region, type: string}\n")
    lakeward("template", "put", template, file)

    result = lakeward("template", "rollout", template, exit_code=1)
    reports = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines()}
    assert reports[tenants[0]] == ["updated", "added", "app.users.region"]
    assert (reports[tenants[1]][0], result.stderr) == ("skipped", "Error: Left behind: 1 tenant.\n")


@pytest.mark.long
def test_a_table_is_maintained_and_queried_across_tenants(local_server):
    lakeward, tenant, other = (
        Commands(local_server.operator),
        *(local_server.operator.new_tenant() for _ in "ab"),
    )
    append(table := tenant.new_table(ID, "t"), [1]), append(table, [1, 2])
    name = f"{tenant.name}.db.t"
    assert lakeward.json("table", "compact", name, "--min-files", 2)["files_after"] == 1
    assert lakeward.json("table", "deduplicate", name, "--key", "id")["duplicates_removed"] == 1
    assert lakeward.json("table", "vacuum", name, "--dry-run")["files_to_delete"] == []
    lakeward("table", "checkpoint", name)
    assert ["data_files", "1"] in lakeward.lines("table", "health", name)

    across = ["query", "fleet.db.t", "--tenant", tenant.name, "--tenant", other.name]
    result = lakeward(*across, "--group-by", "_tenant", "--aggregate", "n=count")
    assert result.stdout.split()[-2:] == [tenant.name, "2"]
    assert f"Skipped (no_table): {other.name}\n" in result.stderr
    assert lakeward.json(*across, "--into", f"reports.{unique()}")["rows_written"] == 2
