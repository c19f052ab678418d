from app.api.events import stream, webhooks

BLUEPRINTS = (stream.blueprint, webhooks.blueprint)
