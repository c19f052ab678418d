"""Tables add and widen their own columns, and what still does not fit becomes a dead letter."""

import pytest

from tests.capture.senders import OWN, Sender, event, insert, update, without_own

pytestmark = pytest.mark.exhaustive


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


def types_of(table):
    return {column["name"]: column["type"] for column in table.get()["columns"] if column["name"] not in OWN}


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_an_inferred_column_changes_its_type_to_hold_old_and_new_values(tenant, table_format):
    sender, table = Sender(tenant, format=table_format), tenant.table("t")
    sender.send_text(
        (1, '"price":10,"big":9007199254740993,"late":null,"mixed":7,"flag":true,"tags":["x",1.50]')
    )
    sender.flush()
    assert types_of(table) == dict.fromkeys(("id", "price", "big", "mixed"), "int64") | {
        "late": "string",
        "flag": "boolean",
        "tags": "string",
    }
    sender.send_text((2, '"price":10.5,"big":0.5,"late":3,"mixed":"007","flag":2,"new":1e2'))
    sender.flush()
    assert types_of(table) == dict.fromkeys(("mixed", "flag", "tags"), "string") | {
        "id": "int64",
        "price": "float64",
        "big": "decimal(38,1)",
        "late": "int64",
        "new": "float64",
    }
    rows = without_own(table.rows())
    assert {name: [row[name] for row in rows] for name in rows[0]} == {
        "id": [1, 2],
        "price": [10, 10.5],
        "big": ["9007199254740993.0", "0.5"],
        "late": [None, 3],
        "mixed": ["7", "007"],
        "flag": ["true", "2"],
        "tags": ['["x",1.50]', None],
        "new": [None, 100],
    }


def test_what_does_not_fit_a_declared_table_is_a_dead_letter_until_it_is_replayed(tenant):
    table = tenant.new_table({"id": "int64!", "age": "int32", "bio": "string!"}, "t")
    sender = Sender(tenant)
    sender.flush(
        insert(1, 1, age=30, bio="first"),
        update(2, 1, age=2**40, bio="too old"),
        insert(3, 2, age=2**41, bio="overtaken"),
        insert(4, 3),
        update(5, 4, unchanged=["bio"]),
        insert(6, 5, bio="fits", extra=True),
    )
    assert [tuple(row.values()) for row in without_own(table.rows())] == [
        (1, 30, "first", None),
        (5, None, "fits", True),
    ]
    letters = tenant.get("cdc/dead-letters")["items"]
    assert [(letter["event"]["sequence"], letter["column"]) for letter in letters] == [
        (5, "bio"),
        (4, "bio"),
        (3, "age"),
        (2, "age"),
    ]
    assert letters[3]["reason"].startswith("Column 'age': 1099511627776 is out of range for int32.")

    sender.flush(update(7, 2, age=3, bio="newer"), event(0, "INSERT", "4", {"id": 4, "bio": "came late"}))
    table.patch("schema", {"change_type": {"age": "int64"}})
    # The update that lacked its row was tried again when that came.
    assert tenant.post("cdc/dead-letters/replay") == {"replayed": 3, "remaining": 0}
    sender.flush()
    assert [(row["id"], row["age"], row["bio"], row["_sequence"]) for row in table.rows()] == [
        (1, 2**40, "too old", 2),
        (2, 3, "newer", 7),
        (4, None, "came late", 5),
        (5, None, "fits", 6),
    ]
    assert [letter["event"]["sequence"] for letter in tenant.get("cdc/dead-letters")["items"]] == [4]


def test_an_inferred_column_that_the_table_is_partitioned_by_keeps_its_type(tenant):
    sender, table = Sender(tenant), tenant.table("t")
    sender.flush(insert(1, 1, shop=1))
    table.put("partition-spec", {"partition_by": ["shop"]})
    sender.flush(insert(2, 2, shop="north"), insert(3, 3, shop=2))
    assert [(row["id"], row["shop"]) for row in table.rows()] == [(1, 1), (3, 2)]
    assert [letter["event"]["rowId"] for letter in tenant.get("cdc/dead-letters")["items"]] == ["2"]


def test_a_columns_name_stays_text_as_it_is_added_typed_and_migrated(tenant):
    sender, odd = Sender(tenant), ["a.b", "x` + `y", "${env:HOME} ü"]
    sender.flush(insert(1, 1, **dict.fromkeys(odd)))
    sender.flush(insert(2, 2, **dict.fromkeys(odd, 1)))
    sender.flush(update(3, 1, **dict.fromkeys(odd, 1.5)), update(4, 2, unchanged=odd))
    assert without_own(tenant.table("t").rows()) == [
        {"id": 1} | dict.fromkeys(odd, 1.5),
        {"id": 2} | dict.fromkeys(odd, 1),
    ]
