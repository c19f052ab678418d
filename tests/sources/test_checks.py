"""A source is checked before it is stored, and the SQL that a check gives does mend it."""

import uuid

import pytest

from tests.sources.apps import App
from tests.sources.test_mirroring import ORDERS

_CHANGES = """
    SELECT (SELECT count(*) FROM pg_publication)
         + (SELECT count(*) FROM pg_replication_slots WHERE database = current_database())
"""


def problems_of(app, **fields):
    error = app.add(expect=400, **fields)
    assert error["type"] == "SourceCheckFailedException"
    assert all(problem["fix"] in error["message"] for problem in error["problems"] if problem["fix"])
    app.source.get(expect=404)
    return error["problems"]


def mend(app, checks, **fields):
    problems = problems_of(app, **fields)
    assert sorted(problem["check"] for problem in problems) == sorted(checks)
    for problem in problems:
        app.run(problem["fix"])


def assert_passes(app, **fields):
    changes = app.value(_CHANGES)
    passed = app.add(expect=200, query="?dry_run=true", **fields)
    app.source.get(expect=404)
    assert app.value(_CHANGES) == changes
    return passed


@pytest.mark.parametrize(
    ("table", "fields", "check"),
    [
        ("t (customer int, id int PRIMARY KEY)", {}, "replica_identity"),
        ("t (customer int, id int)", {}, "key"),
        ("t (customer int, id int, PRIMARY KEY (customer, id) DEFERRABLE)", {}, "key"),
        ("t (customer int, id int, PRIMARY KEY (id) INCLUDE (customer))", {}, "replica_identity"),
        ("t (customer int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING", {}, "replica_identity"),
        ('"a ""b"";" (customer int, id int PRIMARY KEY)', {}, "replica_identity"),
        (
            "t (customer int, id int PRIMARY KEY, x int); ALTER TABLE t REPLICA IDENTITY FULL",
            {"exclude_columns": ["t.x"]},
            "replica_identity",
        ),
        (
            "t (customer int, id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT",
            {},
            "replica_identity",
        ),
        ("t (customer int PRIMARY KEY); ALTER TABLE t SET UNLOGGED", {"tables": ["t"]}, "logged"),
        (
            "t (customer int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t WHERE (customer > 1)",
            {"publication": "p"},
            "publication",
        ),
        (
            "t (customer int PRIMARY KEY); CREATE PUBLICATION p FOR ALL TABLES WITH (publish = 'insert')",
            {"publication": "p"},
            "publication",
        ),
        (
            "t (customer int PRIMARY KEY); CREATE PUBLICATION p",
            {"publication": "p", "tables": ["t"]},
            "publication",
        ),
        (
            "t (customer int PRIMARY KEY, x int); CREATE PUBLICATION p FOR TABLE t",
            {"publication": "p", "exclude_columns": ["t.x"]},
            "publication",
        ),
    ],
)
def test_a_tables_problem_comes_with_sql_that_mends_it(idle_app, table, fields, check):
    idle_app.run(f"CREATE TABLE {table}")
    mend(idle_app, [check], **fields)
    assert [one["state"] for one in assert_passes(idle_app, **fields)["tables"]] == ["copying"]


@pytest.mark.parametrize(
    ("table", "fields", "words"),
    [
        ("t (account int PRIMARY KEY)", {}, "No table can be mirrored. public.t has no column customer"),
        ("t (customer int PRIMARY KEY)", {"tables": ["t", "typo"]}, "no table public.typo"),
        ("t (customer int PRIMARY KEY, secret int)", {"exclude_columns": ["t.secert"]}, "t.secert"),
        ("t (customer int PRIMARY KEY, id int)", {"exclude_columns": ["t.customer"]}, "no change has it"),
        ("t (customer float PRIMARY KEY)", {}, "cannot name a tenant"),
        ('t (customer int PRIMARY KEY, a int, "A" int)', {}, "ignoring case"),
        ("t (customer int PRIMARY KEY, _source int)", {}, "reserved"),
        ("t (customer int, id int) PARTITION BY HASH (id)", {}, "updates of a new partition would fail"),
        (
            "t (customer int PRIMARY KEY); CREATE SCHEMA s CREATE TABLE t (customer int PRIMARY KEY)",
            {"tables": ["*.*"]},
            "would be one table",
        ),
    ],
)
def test_a_problem_that_needs_a_decision_says_which(idle_app, table, fields, words):
    idle_app.run(f"CREATE TABLE {table}")
    [problem] = problems_of(idle_app, **fields)
    assert words in problem["message"]


def test_a_role_is_told_each_right_that_it_lacks(idle_app):
    app = idle_app
    role, owner = (f"r{uuid.uuid4().hex}" for _ in range(2))
    app.run(f"{ORDERS}; CREATE ROLE {role} LOGIN; CREATE ROLE {owner}; ALTER TABLE orders OWNER TO {owner}")
    app.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    url = app.url.replace("lakeward@", f"{role}@")
    mend(app, ["rights"] * 4 + ["row_security"], url=url)
    assert [warning["check"] for warning in assert_passes(app, url=url)["warnings"]] == [
        "max_slot_wal_keep_size"
    ]


@pytest.mark.long
def test_a_servers_settings_come_with_sql_that_mends_them(local_api, own_postgres):
    with App(local_api, own_postgres.new_database()) as app:
        app.run(ORDERS)
        for setting in ("wal_level = replica", "max_replication_slots = 1", "max_wal_senders = 1"):
            app.run(f"ALTER SYSTEM SET {setting}")
        own_postgres.restart()
        mend(app, ["wal_level", "slots", "slots"])
        own_postgres.restart()
        assert_passes(app)
        app.run("ALTER SYSTEM SET synchronous_standby_names = '*'")
        own_postgres.restart()
        assert [problem["check"] for problem in problems_of(app)] == ["synchronous_standby_names"]


def test_the_password_is_never_returned_logged_or_stored_as_it_is(app):
    app.run(ORDERS)
    url = app.url.replace("lakeward@", "lakeward:hunter%40two@") + "?sslpassword=hunter3&sslmode=disable"
    answers = [app.add(url=url), app.sync(), app.source.get(), app.server.operator.get("/api/v1/sources")]
    assert answers[2]["url"] == f"{app.url}?sslmode=disable"
    for faulty in (
        url.replace("%40", "@"),
        url.replace("%40", "/"),
        url.replace("%40", "%"),
        url.replace("/test_", "/no_"),
        "password=hunter",
    ):
        answers.append(app.source.put(body={"url": faulty}, expect=400))
    answers += (app.server.operator.get(f"/api/v1/{path}") for path in ("audit", "jobs"))
    assert "hunter" not in str(answers)
    kept = [app.server.log, *(app.server.folder / "data").glob("*.db*")]
    assert len(kept) > 1
    assert not any(b"hunter" in file.read_bytes() for file in kept)


def test_a_source_keeps_what_a_put_omits_and_its_routing_cannot_change(idle_app):
    app = idle_app
    app.run(ORDERS)
    first = app.add(tables=["orders"])
    again = app.source.put(body={"url": first["url"], "paused": True}, expect=200)
    assert (again["table_patterns"], again["tenant_column"], again["state"]) == (
        ["orders"],
        "customer",
        "paused",
    )
    assert app.source.put(body={"namespace": "other"}, expect=409)["field"] == "namespace"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"tenant": "acme", "tenant_column": "customer"}, "tenant_column"),
        ({"tenant_column": None}, "tenant_column"),
        ({"tenant": "missing", "create_tenants": False}, "tenant"),
        ({"tenant": "global"}, "tenant"),
        ({"tenant_name": "fixed"}, "tenant_name"),
        ({"tenant_name": "C {value}"}, "tenant_name"),
        ({"template": "missing"}, "template"),
        ({"exclude_columns": ["password"]}, "exclude_columns"),
        ({"format": "hudi"}, "format"),
        ({"url": "mysql://root@127.0.0.1/app"}, "url"),
    ],
)
def test_a_request_that_is_not_valid_names_its_field(idle_app, fields, field):
    assert idle_app.add(expect=400, **fields)["field"] == field


def test_a_source_whose_database_is_gone_is_dropped_only_by_force(idle_app, postgres):
    app = idle_app
    app.run(ORDERS)
    app.add()
    with App(app.server, postgres.new_database()) as other:
        other.run(f"DROP DATABASE {app.url.rpartition('/')[2]} (FORCE)")
    assert app.source.delete(expect=409)["field"] == "force"
    app.source.get()
    app.source.delete("?force=true")
    app.source.get(expect=404)
