"""`dry_run` and `types` of an upload."""

import json

import pytest

AMOUNTS = "id;amount;day\n" + "1;1100,10;15.3.2026\n2;2200,20;1.3.2026\n" * 15


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def upload(table, body=AMOUNTS, expect=200, **parameters):
    if "types" in parameters:
        parameters["types"] = json.dumps(parameters["types"])
    return table.post(
        "rows", data=body, params=parameters, headers={"Content-Type": "text/csv"}, expect=expect
    )


def test_a_dry_run_shows_how_a_file_is_read_and_makes_nothing(tenant):
    table = tenant.table("orders", "fresh")
    preview = upload(table, create=True, dry_run=True)
    assert [(one["name"], one["type"], one["new"], one["proposed_type"]) for one in preview["columns"]] == [
        ("id", "int64", True, None),
        ("amount", "float64", True, "decimal(18,2)"),
        ("day", "date", True, None),
    ]
    assert (preview["rows"], len(preview["sample"])) == (30, 20)
    assert preview["sample"][1] == {"id": 2, "amount": 2200.2, "day": "2026-03-01"}
    assert preview["options"] == {"delimiter": ";", "header_row": 1, "encoding": "utf-8"}
    tenant.get("namespaces/fresh", expect=404)
    assert tenant.get("jobs")["items"] == []


def test_a_dry_run_checks_every_row_and_shows_only_the_files_columns(tenant):
    table = tenant.new_table({"id": "int64!", "note": "string", "amount": "decimal(6,2)"}, primary_key=["id"])
    assert upload(table, dry_run=True, expect=400)["choices"][0]["option"] == "merge_schema"
    preview = upload(table, dry_run=True, merge_schema=True, mode="upsert")
    assert [column["new"] for column in preview["columns"]] == [False, False, True]
    assert preview["sample"][0] == {"id": 1, "amount": "1100.10", "day": "2026-03-15"}
    assert upload(table, AMOUNTS + "3;99999,5;\n", dry_run=True, merge_schema=True, expect=400)["row"] == 32
    assert len(table.get()["columns"]) == 3


def test_types_replace_the_inferred_ones_and_may_be_sent_again(tenant):
    table = tenant.table("orders")
    for _ in range(2):
        upload(table, create=True, types={"Amount": "decimal(12,2)", "id": "string"}, wait=0, expect=202)
    assert [column["type"] for column in table.get()["columns"]] == ["string", "decimal(12,2)", "date"]


@pytest.mark.parametrize(
    ("types", "words"),
    [
        ({"amuont": "int32"}, "is not a column"),
        ({"id": "string"}, "is int64 in the table already"),
        ({"day": "days"}, "is not a type"),
        (["int32"], "types is an object"),
    ],
)
def test_a_type_that_would_not_be_used_is_refused(tenant, types, words):
    error = upload(tenant.new_table({"id": "int64"}), merge_schema=True, types=types, expect=400)
    assert error["field"] == "types"
    assert words in error["message"]
