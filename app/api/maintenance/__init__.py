"""Maintenance calls, health and policies."""

from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
