"""The database's tables. A change here needs a new migration; a test holds the two together."""

from catalog_store.db.schema import capture, core, feed, maintenance, tenancy
from catalog_store.db.schema.columns import metadata

__all__ = ["capture", "core", "feed", "maintenance", "metadata", "tenancy"]
