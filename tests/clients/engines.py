"""Engines set up from what `lakeward connect` prints, with no storage keys of their own."""

import shlex
from importlib.resources import files
from itertools import pairwise

import duckdb
from click.testing import CliRunner

from app.cli.main import cli


def run_connect(*arguments):
    return CliRunner().invoke(cli, ["connect", *arguments], catch_exceptions=False)


def printed(engine, tenant, *options):
    result = run_connect(engine, "--url", tenant.url, "--token", tenant.token, *options)
    assert result.exit_code == 0, result.output
    return result.stdout


def spark_arguments(tenant, *options):
    """The command's `--packages`, and its `--conf` pairs."""
    pairs = list(pairwise(shlex.split(printed("spark", tenant, *options).replace("\\\n", ""))))
    return dict(pairs)["--packages"], dict(value.split("=", 1) for flag, value in pairs if flag == "--conf")


def attach_pyiceberg(tenant, *options):
    names = {}
    exec(printed("pyiceberg", tenant, *options), names)
    return names["catalog"]


def attach_duckdb(tenant, catalog=None, *, options=(), schema="db"):
    """Runs one statement, in the namespace `schema`."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 2}
    )
    for name in ("avro", "httpfs", "iceberg"):
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD '{folder / name}.duckdb_extension'")
    # If no endpoint were vended, DuckDB would turn to AWS. This keeps such a failure on loopback.
    connection.execute(f"SET s3_endpoint = '{tenant.url.removeprefix('http://')}'")
    connection.execute("SET s3_url_style = 'path'")
    connection.execute(printed("duckdb", tenant, *options))
    connection.execute(f'USE {catalog or tenant.name}."{schema}"')

    def run(statement):
        return connection.execute(statement).fetchall()

    run.connection = connection
    return run


def tuples(scan):
    """A PyIceberg scan's rows, sorted."""
    return sorted(tuple(row.values()) for row in scan.to_arrow().to_pylist())
