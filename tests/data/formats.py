"""Where the table suite runs each format, and what it must ask differently of Delta."""

import pytest

# Each is a format and the fixture of a server. Delta's jobs cost several times Iceberg's, so CI has only some.
ICEBERG_ON_FILES = ("iceberg", "local_server")
ICEBERG_IN_A_BUCKET = pytest.param(("iceberg", "s3_server"), marks=pytest.mark.long)
DELTA_ON_FILES = pytest.param(("delta", "local_server"), marks=pytest.mark.exhaustive)
DELTA_IN_A_BUCKET = pytest.param(("delta", "s3_server"), marks=pytest.mark.long)


def type_in(table_format, data_type):
    return "string" if (table_format, data_type) == ("delta", "uuid") else data_type
