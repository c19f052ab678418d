"""Maintenance calls, health and policies."""

from app.api.maintenance import calls, policies
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (calls.blueprint, policies.blueprint)
