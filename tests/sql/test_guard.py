"""The two checks, each alone, and that the SQL which goes on means what the user's did."""

import re
from pathlib import Path

import pytest

from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.sql.model import references
from catalog_store.sql.model.functions import FUNCTIONS
from catalog_store.sql.model.guard import generate, parse_query
from tests.sql import tpc

CONSTRUCTS = Path(__file__).with_name("constructs.sql").read_text().splitlines()
CALL = "reflect('java.lang.Math', 'abs', 1)"
ESCAPES = [
    f"SELECT {CALL}",
    "SELECT TRY_REFLECT('java.lang.Math', 'abs', 1)",
    "SELECT `java_method`('java.lang.Math', 'abs', 1)",
    "SELECT system.builtin.abs(1)",
    "SELECT IDENTIFIER('ref' || 'lect')('java.lang.Math', 'abs', 1)",
    "SELECT * FROM IDENTIFIER('parquet.`/nowhere`')",
    "SELECT TRANSFORM (a) USING 'cat' AS (b) FROM t",
    "SELECT * FROM t WITH ('path' = '/nowhere')",
    "SELECT /*+ REPARTITION(1000000) */ * FROM t",
    "SELECT * FROM range(10)",
    "SELECT * FROM python_worker_logs()",
    "SELECT * FROM table_changes_by_path('/nowhere', 0)",
    "SELECT from_xml('<a/>', 'a INT', map('rowValidationXSDPath', '/nowhere'))",
    "SELECT from_protobuf(X'00', 'M', '/nowhere')",
    "SELECT input_file_name() FROM t",
    """SELECT from_json('1', '{"type": "udt", "class": "java.lang.Object"}')""",
    "SELECT variant_get(v, '$', concat('I', 'NT')) FROM t",
    f"SELECT sum(a) OVER w FROM t WINDOW w AS (ORDER BY {CALL})",
    f"WITH unused AS (SELECT {CALL}) SELECT 1",
    f"SELECT 1 FROM t WHERE EXISTS (SELECT CASE WHEN a THEN transform(l, x -> {CALL}) END)",
    f"SELECT * FROM t PIVOT (max({CALL}) FOR b IN (1))",
    f"SELECT * FROM VALUES ({CALL})",
    f"SELECT 1 FROM t LATERAL VIEW {CALL} e AS x",
    f"SELECT count(*) FILTER (WHERE {CALL} = '') FROM t",
    f"SELECT 1 FROM t GROUP BY GROUPING SETS (({CALL}))",
    "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT * FROM r) SELECT * FROM r",
    "WITH x AS (SELECT 1) INSERT INTO t SELECT * FROM x",
    "EXECUTE IMMEDIATE 'SELECT 1'",
    "BEGIN SELECT 1; END",
    "SET spark.sql.runSQLOnFiles = true",
    "DROP TABLE t",
]


# sqlglot writes these names back without their quotes, and a pipe's steps in another order.
MISREAD = [
    f"SELECT extract(`year FROM a), {CALL}, extract(year` FROM a) FROM t",
    "SELECT :`x FROM t`",
    "SELECT CAST(a AS DECIMAL(`1)), version(), CAST(a AS DECIMAL(1`)) FROM t",
    "FROM t |> LIMIT 2 |> WHERE id > 1",
]


@pytest.mark.parametrize("text", [*ESCAPES, *MISREAD, "SELECT 1; SELECT 2", "", "SELECT 'open", "SELECT ?"])
def test_the_api_alone_refuses(text):
    with pytest.raises(InvalidInputError):
        parse_query(text)


@pytest.mark.long
def test_the_worker_alone_refuses(spark_parser):
    # The API takes these last ones for names, and finds no such tables.
    for text in [
        *ESCAPES,
        "SELECT * FROM parquet.`/nowhere`",
        "SELECT * FROM t.snapshots",
        "SELECT * FROM other",
    ]:
        with pytest.raises(InvalidInputError, match="may not use"):
            spark_parser.check(text)
            pytest.fail(text)


@pytest.mark.parametrize(
    "text",
    [
        f"SELECT '{'x' * 100_000}'",
        f"SELECT {'(' * 500}1{')' * 500}",
        f"SELECT {'+'.join('1' * 500)}",
        f"SELECT * FROM t {' JOIN t' * 60}",
    ],
    ids=["long", "deep", "chained", "ambiguous"],
)
def test_a_text_past_the_limits_is_refused(text):
    with pytest.raises(TooLargeError):
        parse_query(text)


def assert_accepted_unchanged(spark_parser, text):
    query = parse_query(text)
    generated = generate(query)
    assert spark_parser.meaning(generated) == spark_parser.meaning(text), generated
    assert spark_parser.texts(generated) == spark_parser.texts(text), generated
    spark_parser.check(generated, [table.name.lower() for table in references.stored_tables(query)])


@pytest.mark.long
def test_each_construct_and_each_query_of_tpc_ds_passes_with_its_meaning(spark_parser):
    benchmark = tpc.queries("tpcds").values()
    assert len(benchmark) == 99
    for text in (*CONSTRUCTS, *benchmark):
        assert_accepted_unchanged(spark_parser, text)


@pytest.mark.long
def test_sparks_own_examples_of_the_functions_pass_with_their_meaning(spark_parser):
    catalyst = spark_parser.jvm.org.apache.spark.sql.catalyst
    registry = catalyst.analysis.FunctionRegistry.builtin()
    # Syntax that is refused, and some that comes out in another form, whose results test_queries.py compares.
    other = re.compile(
        r"=>|>>>|substr\(.* FROM|TIME ?'|interval \d+ \w+ \d|POSITION\(.* IN|substring\(.* FROM", re.I
    )
    tried = 0
    for name in FUNCTIONS:
        examples = registry.lookupFunction(catalyst.FunctionIdentifier(name)).get().getExamples()
        for text in re.findall(r"^\s*> (SELECT.*?);$", examples, re.MULTILINE | re.DOTALL):
            if not other.search(text):
                assert_accepted_unchanged(spark_parser, text)
                tried += 1
    assert tried > len(FUNCTIONS)
