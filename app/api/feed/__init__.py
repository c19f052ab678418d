"""The change feed and its consumers."""

from app.api.feed import changes, consumers
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (changes.blueprint, consumers.blueprint)
