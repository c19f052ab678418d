"""Templates and their rollouts."""

from app.api.templates import rollouts, templates
from app.web.routes import Blueprint

BLUEPRINTS: tuple[Blueprint, ...] = (templates.blueprint, rollouts.blueprint)
