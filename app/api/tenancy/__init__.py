"""Templates, restores and usage."""

from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = ()
