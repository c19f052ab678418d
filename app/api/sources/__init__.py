"""Sources that feed many tenants: a Postgres that Lakeward reads, and a connector of Debezium's."""

from app.api.sources import calls, debezium, sources

BLUEPRINTS = (sources.blueprint, calls.blueprint, debezium.blueprint)
