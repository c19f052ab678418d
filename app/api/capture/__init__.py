"""/ws, /status, /flush and T/cdc: row changes on their way in."""

from app.api.capture import cdc, dead_letters, debezium, sockets, status
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (
    sockets.blueprint,
    status.blueprint,
    cdc.blueprint,
    dead_letters.blueprint,
    debezium.blueprint,
)
