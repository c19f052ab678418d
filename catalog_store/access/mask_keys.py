"""The keys of the mask `hash`. Their root is in the database, so that all workers give the same hashes."""

import hmac
import secrets

from catalog_store.db import installation
from catalog_store.db.database import Database
from catalog_store.model.records import Tenant


class MaskKeys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._root: bytes | None = None

    def of(self, tenant: Tenant) -> bytes:
        if self._root is None:
            with self._database.write() as connection:
                self._root = installation.keep(
                    connection, installation.MASK_KEY, secrets.token_hex(32)
                ).encode()
        return hmac.digest(self._root, tenant.id.encode(), "sha256")
