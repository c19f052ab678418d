import pytest

from tests.sql.parser import SparkParser


@pytest.fixture(scope="module")
def spark_parser():
    parser = SparkParser()
    yield parser
    parser.close()
