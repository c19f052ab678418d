import json
import signal
import socket
import subprocess
import sys

import pytest

from catalog_store.model import limits
from tests.cli.commands import Commands
from tests.support.client import Client
from tests.support.tables import ID, append, unique


@pytest.fixture
def lakeward(local_api):
    return Commands(local_api.operator)


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def test_a_tenant_is_made_changed_listed_and_dropped(lakeward):
    name = unique("cli")
    assert lakeward("tenant", "create", name, "--property", "plan=a=b").stdout == f"Made {name}.\n"
    assert lakeward("tenant", "create", name).stdout == f"{name} exists.\n"
    lakeward("tenant", "update", name, "--state", "read_only", "--property", "region=eu")
    shown = lakeward.json("tenant", "show", name)
    assert (shown["state"], shown["properties"]) == ("read_only", {"plan": "a=b", "region": "eu"})
    assert ["properties.region", "eu"] in lakeward.lines("tenant", "show", name)
    assert [name, "read_only", "0", "0", "bytes", shown["created_at"]] in lakeward.lines("tenant", "list")
    lakeward("tenant", "drop", name)
    assert "does not exist" in lakeward("tenant", "update", name, exit_code=1).stderr


def test_a_list_is_whole_however_many_pages_it_has(lakeward, tenant, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGE_SIZE", 2)
    for name in "abcde":
        tenant.new_table(ID, name)
    assert [table["name"] for table in lakeward.json("table", "list", tenant.name)] == list("abcde")


def test_a_refusal_exits_with_the_servers_message_and_as_json_for_scripts(lakeward, tenant):
    said = tenant.get("namespaces/db/tables/nope", expect=404)
    result = lakeward("table", "show", f"{tenant.name}.db.nope", exit_code=1)
    assert (result.stdout, result.stderr) == ("", f"Error: {said['message']}\n")
    assert lakeward.json("table", "show", f"{tenant.name}.db.nope", exit_code=1) == {"error": said}


def test_a_principal_gets_a_secret_a_grant_and_a_new_secret(lakeward, tenant):
    tenant.new_table(ID, "open"), tenant.new_table(ID, "closed")
    inside = ("--tenant", tenant.name)
    first = lakeward.json("principal", "create", "bi", "--role", "none", *inside)["client_secret"]
    lakeward("principal", "grant", "bi", "--role", "reader", "--table", f"{tenant.name}.db.open")
    as_bi = Commands(Client(tenant.url, first))
    assert [table["name"] for table in as_bi.json("table", "list", tenant.name)] == ["open"]
    second = dict(line[:2] for line in lakeward.lines("principal", "rotate", "bi", *inside))["client_secret"]
    as_bi("table", "list", tenant.name, exit_code=1)
    as_bi("table", "list", tenant.name, "--token", second)
    lakeward("principal", "delete", "bi", *inside)
    assert "bi" not in [found["name"] for found in lakeward.json("principal", "list", *inside)]


def test_a_table_is_defined_altered_and_rolled_back(lakeward, tenant):
    name = f"{tenant.name}.a.b.events"
    columns = ("--column", "id=int64", "--column", "ts=timestamptz", "--column", "cost=decimal(10,2)")
    lakeward("table", "create", name, *columns, "--partition-by", "day(ts)", "--primary-key", "id")
    lakeward("table", "alter", name, "--add", "note=string", "--rename", "cost=price")
    shown = lakeward.lines("table", "show", name)
    assert ["partition_by", "day(ts)"] in shown
    assert [line[:2] for line in shown[-2:]] == [["price", "decimal(10,2)"], ["note", "string"]]
    assert (
        "Breaking, for price"
        in lakeward("table", "alter", name, "--change-type", "price=int32", "--dry-run").stderr
    )
    assert lakeward.lines("table", "list", tenant.name)[1][:3] == ["a.b", "events", "iceberg"]

    append(table := tenant.new_table(ID, "t"), [1]), append(table, [2])
    first = lakeward.json("table", "snapshots", f"{tenant.name}.db.t")[-1]["snapshot_id"]
    lakeward("table", "rollback", f"{tenant.name}.db.t", f"--snapshot={first}")
    assert table.get()["snapshot_id"] == first
    lakeward("table", "drop", f"{tenant.name}.db.t")
    table.get(expect=404)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("t.yaml", b"columns:\n- {name: id, type: int64}\nproperties: {since: 2026-01-01}\n"),
        (
            "t.JSON",
            b'\xef\xbb\xbf{\r\n\t"columns": [{"name":"id","type":"int64"}],\r\n"properties":{"since":"2026-01-01"}}',
        ),
    ],
)
def test_a_definition_is_read_from_a_file_as_editors_save_it(lakeward, tenant, tmp_path, file, content):
    (tmp_path / file).write_bytes(content)
    made = lakeward.json("table", "create", f"{tenant.name}.db.t", "--file", tmp_path / file)
    assert ([column["name"] for column in made["columns"]], made["properties"]["since"]) == (
        ["id"],
        "2026-01-01",
    )


@pytest.mark.parametrize("content", [b"- a list", b"a: [", b"\xff\xfe", b"1: {2: 3}"])
def test_a_file_that_is_no_definition_is_named(lakeward, tenant, tmp_path, content):
    (tmp_path / "t.yaml").write_bytes(content)
    result = lakeward("table", "create", f"{tenant.name}.db.t", "--file", tmp_path / "t.yaml", exit_code=2)
    assert "t.yaml" in result.stderr


def test_any_name_can_be_given_and_stays_text(lakeward, tenant):
    odd = '[bold]v1.0/"x"?#%2F'
    tenant.new_table(ID, odd).patch("", {"properties": {"note": "\x1b[2J\u202eup"}})
    shown = lakeward.lines("table", "show", f'{tenant.name}.db."[bold]v1.0/""x""?#%2F"')
    assert ["name", odd] in shown
    assert ["properties.note", r"\x1b[2J\u202eup"] in shown


@pytest.mark.parametrize("address", ["a.b", "a..c", 'a.b."c', 'a.b.".."', ""])
def test_what_names_no_table_is_a_usage_error(lakeward, address):
    lakeward("table", "drop", address, exit_code=2)


def test_a_local_servers_token_is_found_and_goes_to_no_other_host(local_api, tmp_path, monkeypatch):
    lakeward = Commands(Client(local_api.url, None))
    monkeypatch.chdir(tmp_path)
    assert "LAKEWARD_TOKEN" in lakeward("tenant", "list", exit_code=1).stderr
    (tmp_path / ".lakeward").mkdir()
    (tmp_path / ".lakeward/admin-token").write_text(f"{local_api.operator.token}\n")
    lakeward("tenant", "list")
    # With this scheme, nothing could be sent even if the token were taken.
    assert (
        "LAKEWARD_TOKEN"
        in lakeward("tenant", "list", "--url", "none://elsewhere.invalid", exit_code=1).stderr
    )


def test_a_job_is_queued_listed_and_cancelled(lakeward, tenant):
    tenant.new_table(ID, "t")
    inside = ("--tenant", tenant.name)
    job = lakeward.json(
        "load", f"{tenant.name}.db.t", "-", "--input-format", "csv", "--no-wait", input="id\n1\n"
    )
    assert lakeward.lines("job", "list", *inside)[1][:3] == [job["id"], "append", "queued"]
    assert lakeward("job", "cancel", job["id"], *inside).stdout == "The job ended as cancelled.\n"
    assert lakeward.json("job", "show", job["id"], *inside)["state"] == "cancelled"
    assert "was cancelled" in lakeward("job", "wait", job["id"], *inside, exit_code=1).stderr


def test_a_terminal_shows_progress_and_ctrl_c_cancels_the_job(lakeward, tenant, tmp_path):
    tenant.new_table(ID, "t")
    (tmp_path / "rows.json").write_text(json.dumps([{"id": 1}]))
    terminal = lakeward.start_on_terminal("load", f"{tenant.name}.db.t", tmp_path / "rows.json")
    terminal.read_until("append: waiting for a worker")
    terminal.process.send_signal(signal.SIGINT)
    assert "uploading" in terminal.finish()
    assert terminal.process.returncode == 1
    assert [job["state"] for job in tenant.get("jobs")["items"]] == ["cancelled"]


def test_the_client_commands_load_none_of_the_servers_libraries():
    heavy = "{'flask', 'pyarrow', 'pydantic', 'pyspark', 'sqlalchemy'}"
    code = f"import sys, app.cli.main; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_dropped_table_and_a_dropped_tenant_are_restored(lakeward, tenant):
    tenant.new_table(ID, "t").delete()
    (table,) = lakeward.json("dropped", "list", "--tenant", tenant.name)
    lakeward("dropped", "restore", table["id"], "--tenant", tenant.name, "--name", "back")
    lakeward("tenant", "drop", tenant.name, "--cascade")
    (line,) = (line for line in lakeward.lines("dropped", "list") if tenant.name in line)
    assert lakeward("dropped", "restore", line[0]).stdout == f"Restored {tenant.name}.\n"
    assert tenant.table("back").get()["id"] == table["id"]


def test_a_local_server_is_not_reached_through_a_proxy(lakeward, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    # A port that is ours and takes no connection.
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        assert isinstance(lakeward.json("tenant", "list"), list)
