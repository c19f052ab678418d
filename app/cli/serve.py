"""`lakeward serve` and `lakeward worker`: check the installation, then supervise its processes."""

import os
import socket
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event, Thread

import click

from app.cli import demo as demo_data
from app.cli.marking import keeping_mark
from app.cli.supervisor import Child, stop_on_signal, supervise
from catalog_store.catalog import installation
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.db.migrate import upgrade
from catalog_store.logs import configure_logs
from catalog_store.model.errors import SetupError, UnavailableError
from catalog_store.resources import ADMIN_TOKEN_FILE, admin_token, connect_database, open_database
from catalog_store.services import Catalog
from catalog_store.settings import Settings, read_settings
from catalog_store.storage.warehouse import default_storage
from engine.spark.jars import ensure_jars
from engine.spark.java import find_java

_IN_MEMORY = "memory://"
_WORKER_PROCESSES = ("app.cli.worker_process", "app.cli.housekeeper_process")


def migrate(settings: Settings) -> None:
    database = open_database(settings)
    try:
        upgrade(database)
    finally:
        database.close()


def adopt(settings: Settings) -> None:
    warehouse, _ = default_storage(settings)
    with closing(connect_database(settings)) as database:
        # Before the migration, so that a refused backup stays as it was.
        with database.read() as connection:
            installation.ensure_adoptable(connection, warehouse)
        upgrade(database)
        with database.write() as connection:
            installation.adopt(connection, warehouse)
    with closing(Catalog(settings)) as catalog:
        try:
            WarehouseMark(catalog.resources).adopt()
        except UnavailableError as error:
            raise SetupError(
                f"The warehouse is not adopted, so run this again later. {error.message}"
            ) from None


def run_server(host: str, port: int, processes: int, *, with_worker: bool, demo: bool) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lakeward-")))
        settings = _prepare(_without_memory_warehouse(read_settings(), scratch), with_spark=with_worker)
        migrate(settings)
        stack.enter_context(keeping_mark(settings))
        own_host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = f"http://{own_host}:{listener.getsockname()[1]}{settings.base_path}"
        # Executors on a cluster call back too, and only the operator knows by which name they reach us.
        if settings.spark_is_local or "url" not in settings.model_fields_set:
            os.environ["LAKEWARD_URL"] = url
        (scratch / "metrics").mkdir()
        os.environ.update(PROMETHEUS_MULTIPROC_DIR=str(scratch / "metrics"), TMPDIR=str(scratch))

        children = [
            Child(
                "app.cli.api_process", [str(listener.fileno()), str(processes)], sockets=[listener.fileno()]
            )
        ]
        children += [Child(module) for module in _WORKER_PROCESSES] if with_worker else []
        stop = stop_on_signal()
        click.echo(f"Lakeward is at {url}")
        if demo:
            Thread(target=_show_demo, args=(url, settings, stop), daemon=True).start()
        elif not settings.admin_token:
            click.echo(f"The operator's token is in {settings.data_dir / ADMIN_TOKEN_FILE}")
        supervise(children, stop)


def run_worker() -> None:
    settings = read_settings()
    if (settings.warehouse or "").startswith(_IN_MEMORY):
        raise SetupError(
            "A memory:// warehouse belongs to one `lakeward serve`, so a separate worker cannot reach it."
        )
    _prepare(settings, with_spark=True)
    with keeping_mark(settings), tempfile.TemporaryDirectory(prefix="lakeward-") as scratch:
        os.environ["TMPDIR"] = scratch
        supervise([Child(module) for module in _WORKER_PROCESSES], stop_on_signal())


def _prepare(settings: Settings, *, with_spark: bool) -> Settings:
    """Whatever is wrong with the installation is said here, once, and not by a child that keeps restarting."""
    configure_logs(settings.log_level)
    if with_spark:
        find_java()
    Catalog(settings).close()
    if with_spark:
        ensure_jars(settings)
    return settings


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such host"
        raise SetupError(
            f"Cannot listen on {host}:{port} ({reason}): choose another --host or --port."
        ) from None


def _without_memory_warehouse(settings: Settings, scratch: Path) -> Settings:
    """Spark is another process, so `memory://` is a folder that goes at exit, and the catalog with it."""
    if not (settings.warehouse or "").startswith(_IN_MEMORY):
        return settings
    if settings.database_url:
        raise SetupError(
            "A memory:// warehouse is gone at exit, so it cannot be used with LAKEWARD_DATABASE_URL."
        )
    os.environ.update(LAKEWARD_WAREHOUSE=str(scratch / "warehouse"), LAKEWARD_DATA_DIR=str(scratch / "data"))
    return read_settings()


def _show_demo(url: str, settings: Settings, stop: Event) -> None:
    token = admin_token(settings)
    marker = settings.data_dir / "demo-seeded"
    if not marker.exists():
        click.echo("Starting Spark and seeding the tenants acme and globex, which takes about half a minute.")
        try:
            demo_data.seed(url, token)
        except demo_data.NameTakenError as error:
            click.echo(f"The demo is not seeded: {error}", err=True)
            return
        except OSError as error:
            if not stop.is_set():
                click.echo(f"The demo could not be seeded, and will be at the next start: {error}", err=True)
            return
        marker.touch()
    click.echo(demo_data.greeting(url, token))
