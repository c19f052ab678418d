"""Alembic runs this inside the transaction that `catalog_store.db.migrate` opened."""

from alembic import context

from catalog_store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
