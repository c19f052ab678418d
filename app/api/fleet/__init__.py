"""Queries across tenants."""

from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
