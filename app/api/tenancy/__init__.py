"""Templates, their rollouts, and restores."""

from app.api.tenancy import restore, rollouts, templates
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (templates.blueprint, rollouts.blueprint, restore.blueprint)
