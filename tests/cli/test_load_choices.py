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
