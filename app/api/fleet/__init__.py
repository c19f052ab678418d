"""Queries across tenants."""

from app.api.fleet import queries
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (queries.blueprint,)
