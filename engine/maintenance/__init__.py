"""The jobs of this feature, by their kind."""

from engine.context import Handler

HANDLERS: dict[str, Handler] = {}
