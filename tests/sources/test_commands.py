"""`lakeward source`, from a failed check to a first query."""

import json

import pytest

from tests.cli.commands import Commands

pytestmark = pytest.mark.long


def test_a_source_is_added_checked_and_dropped(app):
    lakeward = Commands(app.server.operator)
    app.run("CREATE TABLE orders (id int PRIMARY KEY, customer_id int); CREATE TABLE versions (n int)")
    app.run("INSERT INTO orders VALUES (1, 7), (2, 8), (3, NULL)")
    add = ("source", "add", app.name, app.url, "--tenant-column", "customer_id", "--create-tenants")
    add += ("--tenant-name", f"{app.name}-{{value}}")
    refusal = lakeward(*add, exit_code=1).stderr.splitlines()
    assert "lacks customer_id" in refusal[0]
    app.run(refusal[1])
    assert "would mirror 1 table" in lakeward(*add, "--dry-run").stdout
    skipped = lakeward(*add).stderr
    assert "Skipped: public.versions has no column customer_id" in skipped
    assert "--exclude-table leaves it out" in skipped
    assert "Without a tenant: 1 row" in lakeward("source", "sync", app.name).stderr
    assert lakeward.lines("query", f"{app.name}-7.default.orders", "--select", "id") == [["id"], ["1"]]
    assert [app.name, "streaming"] in [line[:2] for line in lakeward.lines("source", "list")]
    assert ["public.orders", "streaming", "3", "-"] in lakeward.lines("source", "show", app.name)
    assert "Its tenant is null" in lakeward("source", "unrouted", app.name).stdout

    assert "Skipped" not in lakeward("source", "add", app.name, "--exclude-table", "versions").stderr

    app.mirror(8, "orders").post("rows/delete", {"filter": {"id": 2}})
    assert f"{app.name}-8" in lakeward("source", "verify", app.name, exit_code=1).stdout
    lakeward("source", "resync", app.name, "--table", "orders")
    assert "No differences in 2 tables, with 2 rows" in lakeward("source", "verify", app.name).stdout
    assert lakeward.json("source", "pause", app.name)["state"] == "paused"
    assert ["public.orders", "stopped", "3", "-"] in lakeward.lines("source", "show", app.name)
    assert lakeward.json("source", "resume", app.name)["state"] == "streaming"
    lakeward("source", "drop", app.name)
    assert "does not exist" in lakeward("source", "show", app.name, exit_code=1).stderr


def test_a_file_declares_a_source_and_a_second_run_finds_only_what_has_changed(app, tmp_path):
    lakeward = Commands(app.server.operator)
    app.run("CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE notes (id int PRIMARY KEY)")
    source = {"url": "${DATABASE}", "tenant": app.name, "namespace": "shop", "paused": True}

    def differences(url, **more):
        document = {"tenants": {app.name: {}}, "sources": {app.name: source | more}}
        (file := tmp_path / "all.json").write_text(json.dumps(document))
        lakeward.environment["DATABASE"] = url
        return [change["differences"] for change in lakeward.json("apply", file)["changes"]]

    assert "url: (not shown)" in differences(app.url)[1]
    assert differences(app.url) == []
    assert differences(app.url, tables=["orders"]) == [['tables: [] -> ["orders"]']]
    assert differences(f"{app.url}?connect_timeout=9", tables=["orders"]) == [["url: (not shown)"]]
    lakeward("source", "drop", app.name)
