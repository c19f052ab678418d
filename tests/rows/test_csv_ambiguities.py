"""CSV files that can be read in two ways, and the options that settle them."""

from decimal import Decimal

import pytest

from catalog_store.rows import spool

NAMES = "name\nDoe, John\nRoe, Jane\nPoe, Ed\n"
AMOUNTS = "id;betrag\n1;950\n2;1.200\n3;2.500\n"


def choices(error):
    return [(choice["option"], choice["value"], choice["example"]) for choice in error.details["choices"]]


def test_a_header_is_not_taken_for_a_title(csv):
    error = csv.refusal(NAMES)
    assert error.field == "header_row"
    assert choices(error) == [("header_row", 1, "name"), ("header_row", 2, "Doe | John")]
    assert csv.load(NAMES, header_row=1) == [("Doe, John",), ("Roe, Jane",), ("Poe, Ed",)]
    assert csv.infer(NAMES, header_row=2) == {"Doe": "string", "John": "string"}


@pytest.mark.parametrize(
    "body",
    [
        "name\nDoe,John\n",
        "name\n\nDoe;John\nRoe;Jane\n",
        "#name\nDoe,John\nRoe,Jane\n",
        "name,city\na,b,c,d\ne,f,g,h\n",
        "name,,\nDoe,John,Rome\nRoe,Jane,Oslo\n",
        "address\nMain St,12\nElm St,5\n",
        "address\nMain St,12a\nElm St,5\nOak St,7\n",
        "address\nMain St,n/a\nElm St,5\nOak St,7\n",
        "address\nMain St, rear\nElm St, 5\nOak St, 7\n",
        "Sales,March\n\nid,amount\n1,2\n",
        "id,name,amount\n,,$\n1,Al,5\n2,Bo,6\n",
        "Sales,March\nid,amount\n1,2\n3,4\n",
        "1,Al,2012-01-31\n2,Bo,2013-12-25\n",
    ],
)
def test_no_row_becomes_the_header_on_a_guess(csv, body):
    assert csv.refusal(body).field in ("header_row", "skip_rows")


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("Staff\nname,age\nAl,NA\nBo,7\n", ["name", "age"]),
        ("Staff\nAs of today\n\nname;born\nAl;31.01.2012\n", ["name", "born"]),
        ("# staff\nname,paid\nAl,1.50\n", ["name", "paid"]),
        ("sep=;\nname;city, country\nAl;Rome, Italy\n", ["name", "city, country"]),
        ("country,2019,2020\nPeru,1,2\n", ["country", "2019", "2020"]),
        ("country,2019-01-01\nPeru,1\n", ["country", "2019-01-01"]),
        ("id,1,2\n7,8,9\n", ["id", "1", "2"]),
    ],
)
def test_an_evident_header_needs_no_option(csv, body, names):
    assert list(csv.infer(body)) == names


def test_a_total_does_not_become_a_row_of_a_new_table(csv):
    body = "region,note,sales\nNorth,a,1\nSouth,b,2\nTotal,,3\n\n"
    assert csv.refusal(body).details["row"] == 4
    assert csv.load(body.replace("Total,,", "Total,oil,"))[-1] == ("Total", "oil", 3)
    assert csv.refusal(body.replace(",3", ",4")).field == "skip_last"


SALES = {"name": "string", "units": "int32", "price": "string"}


@pytest.mark.parametrize(
    "rows",
    [
        "North,1,\nSouth,2,\nTotal,3,",
        "North,1,2.5\nTotal,1,2.5",
        "North,1,2.0\nSouth,2,4.0\nWest,4,6.0\nGrand total,7,4.0",
        'North,,"$1,000.33"\nSouth,,$0.33\nWest,,$0.33\nSum:,,"$1,001.00"',
    ],
)
@pytest.mark.parametrize("columns", [None, SALES], ids=["new", "existing"])
def test_a_row_that_adds_up_the_others_is_refused_for_any_table(csv, monkeypatch, rows, columns):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 16)
    error = csv.refusal(f"name,units,price\n{rows}\n,,\n", columns)
    assert (error.field, error.details["row"]) == ("skip_last", len(rows.splitlines()) + 1)
    assert choices(error)[0][:2] == ("skip_last", 1)


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,5,\nBP,7,\nEni,2,\nTotal,9,",
        "Shell,,1.79\nTotal,,1.80",
        "Shell,,0.1\n" * 10 + "Total,,0.5",
        "Shell,1,80.5\nBP,2,70.5\nTotal,3,60.5",
        "Shell,0,1\nBP,0,2\nEni,0,2\nTotal,0,4",
        "Total,3,\nShell,1,\nBP,2,",
        "Total,3,",
    ],
)
def test_a_real_row_named_total_loads_into_an_existing_table(csv, rows):
    assert len(csv.load(f"name,units,price\n{rows}\n", SALES)) == len(rows.splitlines())


def test_rows_above_a_wider_header_are_not_dropped(csv):
    columns = {"id": "string", "name": "string", "city": "string"}
    assert "Line 3 has 3 cells" in csv.refusal("id,name\n1,a\nid,name,city\n2,b,c\n", columns).message


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_header_row_counts_every_line_whatever_is_on_it(csv, monkeypatch, end):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 16)
    body = end.join(['"open,a,b', *["x,y", ""] * 40, "name;city", "Al;Rome, Italy"])
    assert csv.load(body, header_row=82) == [("Al", "Rome, Italy")]
    assert csv.refusal(body, {"name": "int32", "city": "string"}, header_row=82).details["row"] == 83


@pytest.mark.parametrize("line", [0, 2, 3, 5, 1001])
def test_header_row_must_name_a_line_with_names(csv, line):
    assert csv.refusal("a,b\n\n,\n1,2\n", header_row=line).field == "header_row"


@pytest.mark.parametrize("spelled", [None, "float64", "float32", "decimal(8,2)", "int32"])
@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
def test_a_point_before_three_digits_needs_the_decimal_mark(csv, delimiter, spelled):
    body = AMOUNTS.replace(";", delimiter)
    columns = spelled and {"id": "int32", "betrag": spelled}
    error = csv.refusal(body, columns)
    assert (error.field, error.details["row"]) == ("betrag", 3)
    assert choices(error) == [("decimal", ".", "1.2"), ("decimal", ",", "1200")]
    assert csv.load(body, columns, decimal=",") == [(1, 950), (2, 1200), (3, 2500)]


def test_a_point_is_the_decimal_mark_where_the_option_or_the_file_says_so(csv, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 8)
    read = [(1, 950), (2, 1.2), (3, 2.5)]
    assert csv.load(AMOUNTS, decimal=".") == read
    assert csv.load(AMOUNTS.replace(";", ",")) == read
    assert csv.load(AMOUNTS + "4;0.125\n") == [*read, (4, 0.125)]
    assert csv.load(AMOUNTS + "4;soon\n")[1] == (2, "1.200")


def test_a_lone_column_is_in_doubt_if_only_some_of_its_numbers_are_padded(csv):
    assert csv.refusal("betrag\n1.200\n950\n2.500\n").field == "betrag"
    exported = csv.load("c\n1.200\n950.000\n", {"c": "decimal(6,3)"})
    assert exported == [(Decimal("1.2"),), (Decimal(950),)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "a\n03/04/2012\n",
            [("date_format", "%d/%m/%Y", "2012-04-03"), ("date_format", "%m/%d/%Y", "2012-03-04")],
        ),
        ("a\n1/31/12\n", [("date_format", "%m/%d/%y", "2012-01-31")]),
        ("a,b;c\nx,y;z\n", [("delimiter", ",", "a | b;c"), ("delimiter", ";", "a,b | c")]),
    ],
)
def test_each_choice_of_an_error_settles_it(csv, body, expected):
    assert choices(csv.refusal(body)) == expected
    for option, value, _ in expected:
        assert len(csv.load(body, **{option: value})) == 1
