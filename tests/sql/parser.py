"""Spark's parser, in a JVM that runs nothing else."""

import re
from pathlib import Path

import pyspark
from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway

from engine.jobs.sql.plan_guard import _nodes, check_plan, parse_plan
from engine.spark.java import find_java

JARS = Path(pyspark.__file__).parent / "jars"


class SparkParser:
    def __init__(self):
        port, self._process = launch_gateway(
            jarpath=str(next(JARS.glob("py4j-*.jar"))),
            classpath=str(JARS / "*"),
            java_path=find_java(),
            javaopts=["-Xss8m", "-XX:TieredStopAtLevel=1"],
            die_on_exit=True,
            return_proc=True,
        )
        self._gateway = JavaGateway(
            gateway_parameters=GatewayParameters(port=port, enable_memory_management=False)
        )
        self.jvm = self._gateway.jvm

    def close(self):
        self._gateway.close()
        self._process.kill()
        self._process.wait()

    def parse(self, text):
        return parse_plan(self.jvm, text)

    def check(self, text, relations=("t",)):
        check_plan(self.jvm, self.parse(text), relations)

    def meaning(self, text):
        """The plan as text, without its ids, and with one spelling for what has two."""
        plan = re.sub(r"#[0-9]+|'", "", self.parse(text).toString()).lower()
        return plan.replace("not isnull(", "isnotnull(")

    def texts(self, text):
        """The values of its text literals, exactly."""
        literals = (node for kind, node in _nodes(self.jvm, self.parse(text)) if kind.endswith(".Literal"))
        return sorted(node.toString() for node in literals if node.dataType().typeName() == "string")
