"""The jobs of this feature, by their kind."""

from catalog_store.fleet.service import FLEET_QUERY
from engine.context import Handler
from engine.jobs.fleet import query

HANDLERS: dict[str, Handler] = {FLEET_QUERY: query.run}
