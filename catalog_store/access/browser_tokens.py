"""Makes tokens for browsers, which can only query the tables that they list."""

from collections.abc import Mapping, Sequence
from typing import Any

from catalog_store.access.authentication import BROWSER_PREFIX, digest_of, new_secret
from catalog_store.access.store import browser_tokens, principals
from catalog_store.access.store.browser_tokens import BrowserToken
from catalog_store.catalog.audit import AuditLog
from catalog_store.catalog.tables import Tables
from catalog_store.model import exact_json
from catalog_store.model.access import OPERATOR, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ForbiddenError, InvalidInputError, TooLargeError, UnauthenticatedError
from catalog_store.model.limits import MAX_RESTRICTION_BYTES
from catalog_store.model.names import TableName
from catalog_store.model.restrictions import Restriction, terms_of
from catalog_store.resources import Resources


class BrowserTokens:
    def __init__(self, resources: Resources, tables: Tables, audit_log: AuditLog) -> None:
        self._database = resources.database
        self._tables = tables
        self._audit_log = audit_log

    def issue(self, scope: Scope, tables: Sequence[Mapping[str, Any]], seconds: int) -> tuple[str, int]:
        """Return the token, and when it ends."""
        maker = scope.caller
        if maker.secret_digest is None:
            raise ForbiddenError(
                "A token for a browser ends with its maker's secret, and an OIDC caller has none."
            )
        restrictions = self._restrictions(scope, tables)
        token = new_secret(BROWSER_PREFIX)
        expires_at = now_ms() + seconds * 1000
        with self._database.write() as connection:
            if maker.key != OPERATOR:
                expires_at = principals.valid_until(
                    connection, maker.key, maker.secret_digest, at_most=expires_at
                )
            if expires_at <= now_ms():
                raise UnauthenticatedError("The secret has just been revoked.")
            record = BrowserToken(
                digest_of(token), scope.tenant.id, maker.secret_digest, expires_at, restrictions
            )
            browser_tokens.insert(connection, record)
        self._audit_log.note_token(scope)
        return token, expires_at

    def _restrictions(self, scope: Scope, tables: Sequence[Mapping[str, Any]]) -> dict[str, Restriction]:
        restrictions = {}
        for index, entry in enumerate(tables):
            try:
                name = TableName(entry["namespace"], entry["table"])
                tabular = self._tables.find_seen(scope, name)
                if tabular.id in restrictions:
                    raise InvalidInputError(f"{name} is there twice.", field="table")
                held = scope.restrictions_on(tabular)
                restrictions[tabular.id] = self._tables.restriction(scope, tabular, terms_of(entry), held)
            except InvalidInputError as error:
                raise InvalidInputError(error.message, field=f"tables[{index}].{error.field}") from None
        if len(exact_json.dumps(restrictions)) > MAX_RESTRICTION_BYTES:
            raise TooLargeError(
                f"A token's restrictions may have {MAX_RESTRICTION_BYTES:,} bytes.", field="tables"
            )
        return restrictions
