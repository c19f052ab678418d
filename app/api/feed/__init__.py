"""The change feed and its consumers."""

from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
