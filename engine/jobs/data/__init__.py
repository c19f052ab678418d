"""A module for each kind of job."""

from engine.context import Handler
from engine.jobs.catalog import purge
from engine.jobs.data import add_files, change_rows, import_files, load, migrate, query

HANDLERS: dict[str, Handler] = {
    "query": query.run,
    "append": load.run,
    "overwrite": load.run,
    "upsert": load.run,
    "import": import_files.run,
    "files": add_files.run,
    "delete": change_rows.run,
    "update": change_rows.run,
    "migrate": migrate.run,
    "purge": purge.run,
}
