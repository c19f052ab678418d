from pathlib import Path

from tests.cli.commands import Commands


def test_load_offers_the_flags_that_settle_a_file_and_takes_them(local_api, tmp_path):
    lakeward = Commands(local_api.operator)
    tenant = local_api.operator.new_tenant()
    file = tmp_path / "staff.csv"
    file.write_text("name\nDoe, John\nRoe, Jane\nPoe, Ed\n")
    command = ("load", f"{tenant.name}.db.staff", file, "--create", "--no-wait")

    assert lakeward(*command, exit_code=1).stderr.splitlines()[-2:] == [
        "  --header-row 1 reads it as: name",
        "  --header-row 2 reads it as: Doe | John",
    ]
    lakeward(*command, "--header-row", 1)
    assert [column["name"] for column in tenant.table("staff").get()["columns"]] == ["name"]


def test_load_names_its_own_flags_and_previews_a_file(local_api, tmp_path):
    lakeward = Commands(local_api.operator)
    tenant = local_api.operator.new_tenant()
    file = tmp_path / "sales.csv"
    file.write_text("header_row=1,net,tax\nx,$5.00,1100.10\ny,$6.50,2200.20\nTotal,$11.50,3300.30\n")
    command = ("load", f"{tenant.name}.db.sales", file, "--create", "--dry-run")

    assert "Pass --skip-last 1 or --skip-last 0." in lakeward(*command, exit_code=1).stderr
    refusal = lakeward(*command, "--skip-last", 1, exit_code=1).stderr
    assert "Pass --type to make it a number" in refusal
    assert "  --type 'net=decimal(18,2)' reads it as: 5.00" in refusal.splitlines()

    shown = lakeward(*command, "--skip-last", 1, "--type", "net=decimal(18,2)").stdout
    assert [line.split() for line in shown.splitlines() if line.startswith(("net", "y"))] == [
        ["net", "decimal(18,2)", "true"],
        ["y", "6.50", "2200.2"],
    ]
    assert shown.endswith("For exact sums, add: --type 'tax=decimal(18,2)'\n")
    tenant.table("sales").get(expect=404)

    tenant.new_table({"net": "string"}, "sales")
    refusal = lakeward(*command[:3], "--header-row", 1, exit_code=1).stderr
    assert "has the column 'header_row=1'" in refusal
    assert "To add it now, pass --merge-schema." in refusal
    assert (
        "'a' is given twice" in lakeward(*command, "--type", "a=date", "--type", "a=int", exit_code=2).stderr
    )


def test_load_prints_the_types_that_it_inferred(local_server):
    tenant = local_server.operator.new_tenant()
    workbook = Path(__file__).parents[1] / "rows/libreoffice/report.xlsx"
    ran = Commands(tenant)("load", f"{tenant.name}.db.rates", workbook, "--create", "--sheet", "Rates")
    assert "New columns: zone string, rate int64." in ran.stderr
    assert ran.stdout.startswith("Wrote 1 row")
