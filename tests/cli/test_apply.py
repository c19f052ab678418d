"""`lakeward apply`."""

import json
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
import yaml

from tests.cli.commands import Commands
from tests.support.client import Client

FILE = """
templates:
  saas:
    namespaces:
      - name: shop
        tables:
          - name: orders
            columns: [{name: id, type: int64}, {name: email, type: string}, {name: total, type: float64}]
    maintenance: {vacuum: {enabled: true}}
webhooks:
  billing: {url: "http://127.0.0.1:9/${HOOK_PATH}", types: [table.commit]}
principals:
  monitor: {role: metrics}
tenants:
  plain:
  acme:
    template: saas
    properties: {plan: gold, price: "$${AMOUNT}"}
    quota: {max_tables: 10, requests_per_second: 500}
    allowed_locations: [OUTSIDE]
    capture: {flush_seconds: 5}
    maintenance: {vacuum: {retention_hours: 1.5}}
    principals:
      etl: {role: writer}
      support:
        role: none
        grants:
          - {role: reader, namespace: shop, table: orders, filter: {total: {$lt: 0.1}}, masks: {email: null}}
"""
ACME = "/api/v1/tenants/acme"
MASKED = {"role": "reader", "namespace": "shop", "table": "orders", "masks": {"email": "hash"}}


class Applying:
    def __init__(self, api, folder):
        self.api, self.operator, self.file = api, api.operator, folder / "lakeward.yaml"
        self.lakeward = Commands(api.operator)
        self.lakeward.environment["HOOK_PATH"] = "unguessable"
        self.document = yaml.safe_load(FILE.replace("OUTSIDE", str(folder / "outside")))

    def __call__(self, *options, exit_code=0):
        self.file.write_text(yaml.safe_dump(self.document))
        return self.lakeward("apply", self.file, *options, exit_code=exit_code)

    def changes(self, *options, exit_code=0):
        return json.loads(self("--json", *options, exit_code=exit_code).stdout)["changes"]

    @contextmanager
    def writing_nothing(self):
        statements = []

        def note(_connection, _cursor, statement, *_):
            statements.append(statement.split()[0])

        sa.event.listen(engine := self.api.catalog.resources.database.engine, "before_cursor_execute", note)
        yield
        sa.event.remove(engine, "before_cursor_execute", note)
        assert set(statements) <= {"SELECT", "WITH"}


@pytest.fixture
def apply(new_api, tmp_path):
    return Applying(new_api(), tmp_path)


def test_a_file_is_shown_then_applied_and_a_second_run_changes_nothing(apply):
    with apply.writing_nothing():
        shown = apply("--dry-run").stdout
    assert '+ tenant acme\n    template: "saas"\n' in shown
    assert "unguessable" not in shown
    made = {(change["kind"], change["name"]): change for change in apply.changes()}
    assert made["webhook", "billing"]["secret"].startswith("whsec_")
    support = Client(apply.api.url, made["principal", "acme/support"]["client_secret"], ACME)
    assert support.get("namespaces/shop/tables/orders")["restricted"]
    get = apply.operator.get
    assert get(ACME)["properties"] == {"plan": "gold", "price": "${AMOUNT}"}
    assert get(f"{ACME}/maintenance")["overrides"] == {"vacuum": {"enabled": True, "retention_hours": 1.5}}
    assert get(f"{ACME}/cdc/settings")["flush_seconds"] == 5
    assert get(f"{ACME}/principals/support/grants")["items"][0]["masks"] == {"email": "null"}
    assert get("/api/v1/webhooks/billing")["url"].endswith("/unguessable")
    with apply.writing_nothing():
        again = apply()
    assert (again.stdout, again.stderr) == ("", "The server matches the file.\n")


def test_only_differences_are_applied_and_nothing_is_deleted_or_lifted(apply):
    assert apply().stdout.count("Shown this once") == 4
    support = {
        "role": "none",
        "grants": [{"role": "reader", "namespace": ["shop"], "table": "orders", "columns": ["id"]}],
    }
    acme = {"properties": {"plan": "free"}, "quota": {"max_tables": None}, "principals": {"support": support}}
    templates = apply.document["templates"]
    templates["saas"]["namespaces"].append({"name": "more"})
    apply.document = {
        "templates": templates,
        "tenants": {"acme": acme},
        "principals": {"monitor": {"role": "analyst"}},
    }
    result = apply()
    assert [line for line in result.stdout.splitlines() if line[0] != " "] == [
        *("~ template saas", "~ principal monitor", "~ tenant acme", "~ grant acme/support on shop.orders")
    ]
    assert '    role: "metrics" -> "analyst"\n' in result.stdout
    assert "Tenants of saas are behind" in result.stderr
    tenant = apply.operator.get(ACME)
    assert tenant["properties"] == {"plan": "free", "price": "${AMOUNT}"}
    assert (tenant["quota"]["max_tables"], tenant["quota"]["requests_per_second"]) == (None, 500)
    [grant] = apply.operator.get(f"{ACME}/principals/support/grants")["items"]
    assert (grant["columns"], grant["filter"]) == (["id"], {"total": {"$lt": 0.1}})
    assert [one["name"] for one in apply.operator.get(f"{ACME}/principals")["items"]] == ["etl", "support"]
    assert [change["kind"] for change in apply.changes("--dry-run", "--roll-out")] == ["rollout"]


def test_a_mask_that_the_file_leaves_out_stays_until_it_is_lifted_by_name(apply):
    apply()
    [grant] = apply.document["tenants"]["acme"]["principals"]["support"]["grants"]
    for stated, held in (
        ({"id": None}, {"email": "null", "id": "null"}),
        ({"email": "unmasked"}, {"id": "null"}),
        (None, None),
    ):
        grant["masks"] = stated
        apply()
        assert apply.operator.get(f"{ACME}/principals/support/grants")["items"][0].get("masks") == held
        assert apply.changes() == []


def test_the_environment_gives_numbers_too_and_its_texts_are_never_printed(apply):
    apply.lakeward.environment |= {"N": "72", "ON": "true", "KEY": "first-secret"}
    acme = {
        "properties": {"key": "${KEY}", "seats": "${N}"},
        "quota": {"max_tables": "${N}"},
        "capture": {"flush_seconds": "${N}"},
        "maintenance": {"vacuum": {"enabled": "${ON}", "retention_hours": "${N}"}},
        "principals": None,
    }
    apply.document = {"x-anchors": [1], "tenants": {"acme": acme}, "sources": None}
    shown = apply().stdout
    assert apply.changes() == []
    apply.lakeward.environment["KEY"] = "second-secret"
    assert "-secret" not in shown + apply().stdout
    assert apply.operator.get(ACME)["properties"] == {"key": "second-secret", "seats": "72"}

    acme |= {
        "quota": None,
        "capture": {"flush_seconds": None},
        "maintenance": {"vacuum": {"retention_hours": None}},
    }
    assert [change["kind"] for change in apply.changes()] == ["tenant", "capture", "maintenance"]
    assert apply.changes() == []
    assert apply.operator.get(f"{ACME}/cdc/settings")["overrides"] == {}
    assert apply.operator.get(f"{ACME}/maintenance")["overrides"] == {"vacuum": {"enabled": True}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tenants:\n  a: {}\n  a: {}\n", "a is given twice, at line 3"),
        ("sources:\n  app: {url: postgresql://u:hunter2@db]}\n", "at line 2"),
    ],
)
def test_yaml_that_cannot_be_read_is_placed_and_not_quoted(apply, text, words):
    apply.file.write_text(text)
    message = apply.lakeward("apply", apply.file, exit_code=2).stderr
    assert words in message
    assert "hunter2" not in message


def test_a_secret_that_has_changed_is_found_though_it_cannot_be_read_back(apply):
    storage = {"location": "s3://bucket/acme", "endpoint": "http://127.0.0.1:9", "access_key_id": "id"}
    apply.document = {"tenants": {"acme": {"storage": storage | {"secret_access_key": "${KEY}"}}}}
    for key, count in (("first", 1), ("first", 0), ("second", 1)):
        apply.lakeward.environment["KEY"] = key
        assert [change["differences"] for change in apply.changes()] == [["storage: (not shown)"]] * count


@pytest.mark.parametrize(
    ("tenant", "words"),
    [
        ({"qouta": {}}, "unknown field `qouta`"),
        ({"quota": {"max_tabels": 1}}, "tenant zeta: quota.max_tabels: Unknown field"),
        ({"template": "sass"}, "tenant zeta: There is no template sass"),
        ({"properties": {"key": "${NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE, which is not set"),
        ({"properties": {"key": "${HOME:-x}"}}, "Only a variable's name can stand in ${HOME…}"),
        ({"properties": {"seats": 5}}, "The tenant zeta is not valid: Expected `str`"),
        ({"maintenance": {"vacum": {}}}, "unknown field `vacum`"),
        ({"principals": {"p": {"role": "raeder"}}}, "The role raeder is none of"),
        ({"principals": {"p": {"role": "reader", "grants": [MASKED]}}}, "reads shop.orders whole"),
        ({"principals": {"p": {"role": "none", "grants": [MASKED, MASKED]}}}, "two grants on shop.orders"),
        (
            {
                "principals": {
                    "p": {"role": "none", "grants": [{"role": "reader", "namespace": "shop"}, MASKED]}
                }
            },
            "A grant on its namespace reads shop.orders whole",
        ),
    ],
)
def test_a_fault_that_the_plan_finds_changes_nothing(apply, tenant, words):
    apply.document["tenants"]["zeta"] = tenant
    with apply.writing_nothing():
        assert words in apply(exit_code=1).stderr


def test_a_run_that_fails_midway_keeps_the_secrets_that_it_made_and_can_be_finished(apply):
    grant = apply.document["tenants"]["acme"]["principals"]["support"]["grants"][0]
    grant["table"] = "missing"
    result = json.loads(apply("--json", exit_code=1).stdout)
    assert (result["error"]["code"], result["error"]["at"]) == (404, "grant acme/support on shop.missing")
    assert sum("client_secret" in change for change in result["changes"]) == 3
    grant["table"] = "orders"
    assert [change["kind"] for change in apply.changes()] == ["grant", "tenant"]


@pytest.mark.long
def test_a_thousand_unchanged_tenants_take_no_write(apply):
    tenant = {"properties": {"plan": "gold"}, "quota": {"max_tables": 5}}
    apply.document = {"tenants": {f"t{n}": tenant for n in range(1000)}}
    apply.document["tenants"] |= {
        f"t{n}": tenant | {"principals": {"etl": {"role": "writer"}}} for n in range(20)
    }
    assert len(apply.changes()) == 1020
    with apply.writing_nothing():
        assert apply.changes() == []
