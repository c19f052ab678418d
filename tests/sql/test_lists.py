"""Each function and each plan node of Spark's is allowed or knowingly refused, so an upgrade cannot widen a list."""

import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from catalog_store.sql.model.functions import FUNCTIONS, TABLE_FUNCTIONS, VOLATILE
from engine.jobs.sql.plan_guard import PLANS
from tests.sql.parser import JARS

pytestmark = pytest.mark.long

REFUSED_FUNCTIONS = {
    "they call Java": "java_method reflect try_reflect",
    "they can open a file or a URL": """from_avro schema_of_avro to_avro from_protobuf to_protobuf from_xml
        schema_of_xml to_xml xpath xpath_boolean xpath_double xpath_float xpath_int xpath_long xpath_number xpath_short
        xpath_string from_csv schema_of_csv to_csv python_worker_logs""",
    "they tell of the server": """current_catalog current_database current_schema current_user session_user user
        version
        input_file_block_length input_file_block_start input_file_name monotonically_increasing_id
        spark_partition_id collations sql_keywords""",
    "their types are not ours": """current_time make_time time time_diff time_trunc to_time try_to_time
        collate collation st_asbinary st_geogfromwkb st_geomfromwkb st_setsrid st_srid""",
    "they decode a user's bytes in other libraries, or take any amount of memory or tasks": """aes_decrypt aes_encrypt
        try_aes_decrypt approx_top_k approx_top_k_accumulate approx_top_k_combine approx_top_k_estimate bitmap_and_agg
        bitmap_bit_position bitmap_bucket_number bitmap_construct_agg bitmap_count bitmap_or_agg count_min_sketch
        hll_sketch_agg hll_sketch_estimate hll_union hll_union_agg theta_difference theta_intersection
        theta_intersection_agg theta_sketch_agg theta_sketch_estimate theta_union theta_union_agg randstr range""",
    "likewise": " ".join(
        f"kll_{name}_{kind}"
        for name in (
            "merge_agg",
            *(f"sketch_{one}" for one in ["agg", "get_n", "get_quantile", "get_rank", "merge", "to_string"]),
        )
        for kind in ("bigint", "double", "float")
    ),
}
# Commands are not listed: the test finds those by their class.
REFUSED_PLANS = Path(__file__).with_name("refused_plans.txt")
_CATALYST = "org.apache.spark.sql.catalyst"


def test_every_function_is_allowed_or_knowingly_refused(spark_parser):
    analysis = spark_parser.jvm.org.apache.spark.sql.catalyst.analysis
    registries = (analysis.FunctionRegistry, analysis.TableFunctionRegistry)
    known = {
        name
        for one in registries
        for name in one.builtin().listFunction().mkString(" ").replace("`", "").split()
    }
    refused = {name for names in REFUSED_FUNCTIONS.values() for name in names.split()}
    assert known - refused == FUNCTIONS | TABLE_FUNCTIONS
    assert refused <= known


def test_no_result_of_a_function_that_spark_calls_random_or_a_clock_is_reused(spark_parser):
    jvm = spark_parser.jvm
    catalyst = jvm.org.apache.spark.sql.catalyst
    load = jvm.java.lang.Thread.currentThread().getContextClassLoader().loadClass
    kinds = ("Nondeterministic", "CurrentTimestampLike", "CurrentDate", "LocalTimestamp")
    moving = [load(f"{_CATALYST}.expressions.{kind}") for kind in kinds]
    registry = catalyst.analysis.FunctionRegistry.builtin()
    classes = {
        name: load(registry.lookupFunction(catalyst.FunctionIdentifier(name)).get().getClassName())
        for name in FUNCTIONS
    }
    found = {name for name, own in classes.items() if any(kind.isAssignableFrom(own) for kind in moving)}
    # Spark builds these two from `current_date` and `rand`.
    assert found | {"curdate", "uniform"} == VOLATILE


def plan_nodes(jvm):
    """The kinds of node in Catalyst that are not commands."""
    load = jvm.java.lang.Thread.currentThread().getContextClassLoader().loadClass
    plan, *commands = (
        load(f"{_CATALYST}.plans.logical.{name}") for name in ("LogicalPlan", "Command", "ParsedStatement")
    )
    with zipfile.ZipFile(next(JARS.glob("spark-catalyst_*.jar"))) as jar:
        # Only a case class has this method.
        classes = (
            one for one in jar.namelist() if fnmatch(one, "*.class") and b"productPrefix" in jar.read(one)
        )
        names = [one.removesuffix(".class").replace("/", ".") for one in classes]
    for name in (name for name in names if ".catalyst.expressions." not in name):
        found = load(name)
        if plan.isAssignableFrom(found) and not any(one.isAssignableFrom(found) for one in commands):
            yield name


def test_every_plan_node_is_allowed_or_knowingly_refused(spark_parser):
    known = set(plan_nodes(spark_parser.jvm))
    assert known >= PLANS
    lines = REFUSED_PLANS.read_text().splitlines()
    refused = {name for line in lines if not line.startswith("#") for name in line.split()}
    assert {name.rpartition(".")[2] for name in known - PLANS} == refused
