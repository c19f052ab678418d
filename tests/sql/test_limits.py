"""A query that takes too much fails alone."""

import pytest

from tests.sql.helpers import ask
from tests.support.servers import Server

pytestmark = pytest.mark.long

MANY = "explode(sequence(1, 100000))"


def test_a_query_that_takes_too_much_fails_and_no_other_job_does(tmp_path):
    server = Server(tmp_path, {"LAKEWARD_SQL_TIMEOUT_SECONDS": "15", "LAKEWARD_QUERY_SLOTS": "2"})
    try:
        greedy, other = (server.operator.new_tenant() for _ in range(2))
        table = other.new_table({"id": "int64"}, format="delta")
        cases = [
            ("SELECT size(sequence(1L, 2000000000L))", "memory"),
            (f"SELECT * FROM {MANY} a (x), {MANY} b (y) LIMIT 2000000", "1,000,000 rows"),
            # Spark works this out as it plans, and no interrupt stops it.
            ("SELECT levenshtein(repeat('a', 3000000), repeat('b', 3000000))", "ran past"),
        ]
        for number, (text, words) in enumerate(cases):
            job = greedy.post("sql?wait=0", {"sql": text}, expect=202)["id"]
            table.write([{"id": number}])
            assert words in greedy.finish(greedy.send("GET", f"jobs/{job}/result")).json()["error"]["message"]
        [stuck] = (one for one in server.descendants("java") if one.name() == "java")
        stuck.wait(90)
        assert ask(other, f"SELECT count(*) AS n FROM {table.name}")["rows"] == [{"n": len(cases)}]
    finally:
        server.stop()
