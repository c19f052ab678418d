"""/ws, /status, /flush and T/cdc: row changes on their way in."""

from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
