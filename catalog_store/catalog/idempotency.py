"""`Idempotency-Key` receipts. One is written in the transaction of its change, so no request is applied twice."""

from typing import Any

from sqlalchemy import Connection

from catalog_store.catalog.store import idempotency as store
from catalog_store.db.database import Database
from catalog_store.model.access import Caller
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError
from catalog_store.model.records import Receipt


def keep_receipt(connection: Connection, caller: Caller, /, **details: Any) -> None:
    if (request := caller.request_key) is None:
        return
    if not store.add_receipt(
        connection, caller.key, request.key, Receipt(request.fingerprint, details), now=now_ms()
    ):
        raise ConflictError("A request with this Idempotency-Key has just been applied.")


class Receipts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, caller: Caller) -> Receipt | None:
        if (request := caller.request_key) is None:
            return None
        with self._database.read() as connection:
            return store.find_receipt(connection, caller.key, request.key)

    def keep_response(self, caller: Caller, status: int, body: bytes) -> None:
        """After the fact: the receipt in the change's transaction is what prevents a second change."""
        if (request := caller.request_key) is None:
            return
        with self._database.write() as connection:
            receipt = Receipt(request.fingerprint, {}, status, body)
            if (
                not store.add_receipt(connection, caller.key, request.key, receipt, now=now_ms())
                and status < 400
            ):
                store.set_response(connection, caller.key, request.key, status, body)
