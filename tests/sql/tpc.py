"""The TPC's queries and data, from DuckDB's extensions."""

from importlib.resources import files

import duckdb


def connect(name):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 2})
    folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
    connection.execute(f"LOAD '{folder / name}.duckdb_extension'")
    return connection


def queries(name):
    """By number, with the quotes that Spark puts round a name."""
    listed = connect(name).execute(f"SELECT * FROM {name}_queries()").fetchall()
    return {number: text.replace('"', "`") for number, text in listed}
