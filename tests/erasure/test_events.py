"""Change events that wait, come late or are sent again."""

import pytest
import sqlalchemy as sa

from catalog_store.capture.model.ordering import rank
from catalog_store.erasure.versions import Life, LiveRow, count_in_doubt, erased_lives, log_versions
from tests.capture.debezium.envelopes import envelope, send
from tests.capture.senders import Sender, delete, event, insert, update, without_own
from tests.erasure.marker import Marker, database_of, erase
from tests.feed.writers import in_pyiceberg


@pytest.fixture
def tenant(local_server):
    made = local_server.operator.new_tenant()
    made.put("cdc/settings", {"flush_seconds": 3600})
    return made


def forget_what_was_sent(server):
    with database_of(server) as connection:
        connection.execute(sa.text("DELETE FROM capture_fingerprints"))


def test_waiting_events_decide_whose_a_row_is(local_server, tenant):
    found = Marker(local_server)
    who = found.text
    sender = Sender(tenant)
    sender.flush(*(insert(n, n, email=email, age=0) for n, email in enumerate((who, "b", "c", who), 1)))
    sender.flush(update(10, 3, email="c", age=1))
    sender.send(
        event(11, "UPDATE", "1", {"id": 1, "email": "heir", "age": 1}, before={"id": 1, "email": who}),
        update(12, 2, email=who, age=1),
        # It is late, so the row is no longer the person's.
        update(9, 3, email=who),
        update(13, 4, unchanged=["email"], age=2),
    )
    [figures] = erase(tenant.table("t"), {"email": who})["tables"]
    assert (figures["rows_erased"], figures["events_erased"]) == (3, 4)
    assert found.places() == set()
    assert sender.flush()["deadLetters"] == 0
    others = [{"id": 1, "email": "heir", "age": 1}, {"id": 3, "email": "c", "age": 1}]
    assert without_own(tenant.table("t").rows()) == others

    forget_what_was_sent(local_server)
    assert (
        sender.flush(insert(4, 4, email=who), update(8, 2, email=who), insert(7, 7, email="late"))[
            "deadLetters"
        ]
        == 0
    )
    assert tenant.table("t").ids() == [1, 3, 7]
    sender.flush(insert(14, 4, email="new"))
    assert tenant.table("t").ids() == [1, 3, 4, 7]


@pytest.mark.long
def test_a_log_loses_the_persons_events_and_takes_none_again(local_server, tenant):
    found = Marker(local_server)
    who = found.text
    sender = Sender(tenant, mode="log")
    theirs = [insert(1, 1, email="earlier"), update(2, 1, email=who), delete(4, 1)]
    handed_on = event(6, "UPDATE", "2", {"id": 2, "email": "heir"}, before={"id": 2, "email": who})
    sender.flush(*theirs, insert(5, 3, email="c"), handed_on)
    log = tenant.table("t")
    assert erase(log, {"email": who})["tables"][0]["rows_erased"] == 3
    assert found.places() == set()

    forget_what_was_sent(local_server)
    sender.flush(*theirs, update(3, 1, email=who))
    assert log.rows(select=["id", "email", "_before"]) == [
        {"id": 2, "email": "heir", "_before": None},
        {"id": 3, "email": "c", "_before": None},
    ]
    assert found.places() == set()


@pytest.mark.long
def test_a_filter_on_nulls_takes_no_event_that_only_lacks_the_column(tenant):
    tenant.new_table(
        {"id": "uuid!", "user": "struct<email:string>", "more": "variant"}, "t", primary_key=["id"]
    )
    ids = [f"00000000-0000-0000-0000-00000000000{n}" for n in range(4)]
    sender = Sender(tenant)
    sender.flush(*(insert(n, ids[n], user={"email": "a"}, more={"n": n}) for n in range(3)))
    sender.send(
        update(4, ids[0], unchanged=["user"], more={"n": 9}),
        delete(5, ids[1], before={"id": ids[1]}),
        insert(6, ids[3], user={"email": None}, more={"n": 3}),
    )
    [figures] = erase(tenant.table("t"), {"$or": [{"user.email": None}, {"more.n": 2}]})["tables"]
    assert (figures["rows_erased"], figures["events_erased"]) == (1, 1)
    sender.flush()
    assert without_own(tenant.table("t").rows()) == [{"id": ids[0], "user": {"email": "a"}, "more": {"n": 9}}]


@pytest.mark.long
def test_a_late_event_does_not_keep_the_rows_earlier_versions(local_server, tenant):
    found = Marker(local_server)
    sender = Sender(tenant)
    sender.flush(insert(1, 1, email=found.text), insert(2, 2, email="b"))
    sender.flush(update(10, 1, email="now"), update(11, 2, email="b2"))
    sender.send(update(5, 1, email=found.text))
    erase(tenant.table("t"), {"email": "now"})
    assert found.places() == set()


@pytest.mark.long
def test_a_log_keeps_the_others_who_have_had_the_row_id(tenant):
    sender = Sender(tenant, mode="log")
    sender.flush(
        insert(1, 5, email="bob"), delete(3, 5), insert(4, 5, email="old"), update(5, 5, email="ann")
    )
    sender.send(delete(6, 5), insert(7, 5, email="eve"), delete(8, 5))
    log = tenant.table("t")
    erase(log, {"email": "ann"})
    sender.flush(update(2, 5, email="bob"))
    assert sorted(row["_sequence"] for row in log.rows()) == [1, 2, 3, 7, 8]


@pytest.mark.long
def test_a_log_tells_rows_apart_whose_sequences_interleave_across_a_reset(tenant):
    Sender(tenant, mode="log").flush(
        insert(10, 5, email="old"), update(18, 5, email="ann"), insert(40, 6, email="older")
    )
    tenant.post("cdc/sources/a/reset")
    sender = Sender(tenant, mode="log")
    sender.flush(insert(5, 5, email="bob"), update(6, 6, email="ann"), update(15, 5, email="rob"))
    sender.send(update(16, 5, email="robert"), insert(100, 7, email="eve"))
    log = tenant.table("t")
    erase(log, {"email": "ann"})
    sender.flush()
    left = log.rows(sort=["_source_epoch", "_sequence"])
    assert [row["email"] for row in left] == ["bob", "rob", "robert", "eve"]


@pytest.mark.long
def test_a_receipt_counts_the_logged_rows_that_it_cannot_place(tenant):
    Sender(tenant, mode="log").flush(insert(10, 5, email="old"), update(18, 5, email="ann"))
    tenant.post("cdc/sources/a/reset")
    Sender(tenant, mode="log").flush(insert(5, 5, email="bob"), update(15, 5, email="rob"))
    log = tenant.table("t")
    # As release 0.1 left it.
    with in_pyiceberg(log).update_schema() as schema:
        schema.delete_column("_source_epoch")

    [preview] = erase(log, {"email": "ann"}, dry_run=True)["tables"]
    [receipt] = erase(log, {"email": "ann"})["tables"]
    for figures in (preview, receipt):
        assert (figures["rows_erased"], figures["rows_in_doubt"]) == (1, 3)
    assert [row["email"] for row in log.rows(sort=["_sequence"])] == ["bob", "old", "rob"]

    erase(log, {"_sequence": 10})
    assert [row["email"] for row in log.rows(sort=["_sequence"])] == ["bob", "rob"]


def test_rows_logged_with_no_epoch_are_not_taken_for_one_another():
    emails = {5: "bob", 10: "old", 15: "rob", 18: "ann"}
    rows = [LiveRow(email == "ann", at <= 10, "a", "5", None, at, "k") for at, email in emails.items()]
    for has_been_reset, life in ((True, Life(18, rank(1, 0) - 1)), (False, Life(10))):
        versions = list(log_versions(rows, {"a": has_been_reset}.get))
        assert erased_lives([("k", 18)], versions) == {"k": [life]}
        assert count_in_doubt(rows, {"a": has_been_reset}.get) == 3 * has_been_reset


@pytest.mark.long
def test_a_late_event_is_known_by_its_values_where_the_row_is_now_anothers(local_server, tenant):
    found = Marker(local_server)
    who = found.text
    sender = Sender(tenant, mode="log")
    sender.flush(insert(1, 1, email=who), update(5, 1, email="heir"))
    erase(tenant.table("t"), {"email": who})
    quoting = event(4, "UPDATE", "1", {"id": 1, "email": "between"}, before={"id": 1, "email": who})
    sender.flush(update(3, 1, email=who), quoting)
    assert sorted(row["email"] for row in tenant.table("t").rows()) == ["between", "heir"]
    assert found.places() == set()


@pytest.mark.long
def test_the_rest_of_a_snapshot_without_keys_still_arrives(tenant):
    def read(*emails):
        return [envelope("r", 100, {"email": email}, table="t", snapshot="true") for email in emails]

    send(tenant, read("ann", "b"), mode="log")
    tenant.post("/flush")
    send(tenant, [*read("c"), envelope("c", 200, {"email": "d"}, table="t")], mode="log")
    erase(tenant.table("t"), {"email": "ann"})
    send(tenant, read("ann", "e"), mode="log")
    tenant.post("/flush")
    assert [row["email"] for row in tenant.table("t").rows(sort=["email"])] == ["b", "c", "d", "e"]


@pytest.mark.long
def test_an_event_after_a_reset_is_the_newer_one(tenant):
    sender = Sender(tenant)
    sender.flush(insert(100, 1, email="ann"), insert(101, 2, email="ann"))
    tenant.post("cdc/sources/a/reset")
    sender = Sender(tenant)
    sender.flush(insert(200, 3, email="c"))
    sender.send(insert(1, 1, email="heir"), update(199, 3, email="ann"))
    erase(tenant.table("t"), {"email": "ann"})
    sender.flush()
    assert without_own(tenant.table("t").rows()) == [{"id": 1, "email": "heir"}, {"id": 3, "email": "c"}]
