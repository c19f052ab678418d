import gzip

import pyarrow.parquet as pq
import pytest

from tests.cli.commands import Commands
from tests.support.tables import unique

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def lakeward(local_server):
    return Commands(local_server.operator)


@pytest.fixture(scope="module")
def orders(lakeward, tmp_path_factory):
    """A first try: neither the tenant nor the table exists."""
    name, file = f"{unique('cli')}.sales.orders", tmp_path_factory.mktemp("cli") / "Orders.CSV.gz"
    lines = [f"{n},{'Oslo' if n % 2 else 'Lima'},{n}.5" for n in range(1, 151)]
    file.write_bytes(gzip.compress("\r\n".join(["id,city,amount", *lines]).encode()))
    assert lakeward("load", name, file, "--create").stdout == f"Wrote 150 rows to {name}.\n"
    return name


def test_a_query_shows_a_screenful_and_says_that_there_is_more(lakeward, orders):
    result = lakeward("query", orders, "--sort", "id")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert (lines[0], lines[2], len(lines)) == (["id", "city", "amount"], ["1", "Oslo", "1.5"], 102)
    assert result.stderr == "The first 100 rows; --limit or --output gives more. Files read: 1 of 1.\n"


def test_a_query_filters_groups_and_sorts(lakeward, orders):
    clauses = ["--filter", '{"id": {"$lte": 3}}', "--group-by", "city", "--sort=-total"]
    result = lakeward.json(
        "query", orders, *clauses, "--aggregate", "total=sum:amount", "--aggregate", "n=count"
    )
    assert result["rows"] == [{"city": "Oslo", "total": 5, "n": 2}, {"city": "Lima", "total": 2.5, "n": 1}]


def test_a_result_is_saved_whole_and_a_failed_one_leaves_the_file(lakeward, orders, tmp_path):
    lakeward("query", orders, "-o", file := tmp_path / "all.parquet")
    lakeward("query", orders, "--select", "nope", "-o", file, exit_code=1)
    assert sorted(pq.read_table(file)["id"].to_pylist()) == list(range(1, 151))
    assert list(tmp_path.iterdir()) == [file]
    printed = lakeward(
        "query", orders, "--select", "id", "--sort", "id", "--limit", 2, "--output-format", "csv"
    )
    assert printed.stdout.replace('"', "").split() == ["id", "1", "2"]


def test_rows_too_wide_for_the_terminal_are_shown_one_by_one(lakeward, orders):
    shown = lakeward.start_on_terminal("query", orders, "--sort", "id", "--limit", 2, columns=14).finish()
    assert shown.count("amount") == 2


def test_a_bad_row_is_named_and_a_file_of_no_known_format_is_not_sent(lakeward, orders, tmp_path):
    (file := tmp_path / "more.dat").write_text("id,city,amount\n151,Rome,lots\n")
    assert "--input-format" in lakeward("load", orders, file, exit_code=2).stderr
    refusal = lakeward("load", orders, file, "--input-format", "csv", exit_code=1).stderr
    assert "amount" in refusal
    assert "lots" in refusal


def test_csv_is_safe_for_a_spreadsheet_unless_it_is_to_be_exact(lakeward, local_server):
    table = local_server.operator.new_tenant().new_table({"phone": "string"}, "t")
    table.write([{"phone": "+49"}])
    command = ("query", f"{table.tenant.name}.db.t", "--output-format", "csv")
    assert lakeward(*command).stdout.replace('"', "").split() == ["phone", "'+49"]
    assert lakeward(*command, "--exact-csv").stdout.replace('"', "").split() == ["phone", "+49"]
