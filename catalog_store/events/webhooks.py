"""The operator's webhooks. Only the operator gives URLs that the server calls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.idempotency import keep_receipt
from catalog_store.db.database import lock_globally
from catalog_store.events.model import Attempt, Webhook, ensure_types, ensure_url, new_secret
from catalog_store.events.store import webhooks
from catalog_store.events.stream import EventStream
from catalog_store.model.access import Caller, Permission
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError, NotFoundError
from catalog_store.model.names import is_tenant_name
from catalog_store.model.records import Page, PageRequest, new_id
from catalog_store.resources import Resources

MAX_WEBHOOKS = 100


@dataclass(frozen=True, slots=True)
class WebhookReport:
    webhook: Webhook
    pending: int
    # Only when it has just been made.
    secret: str | None = None


class Webhooks:
    def __init__(self, resources: Resources, stream: EventStream) -> None:
        self._database = resources.database
        self._vault = resources.vault
        self._stream = stream

    def put(self, caller: Caller, name: str, request: Mapping[str, Any]) -> WebhookReport:
        """A new one starts with the events from now on, and its report has the secret."""
        caller.require(Permission.OPERATE)
        wanted = _checked(name, request)
        head = self._stream.advance()
        with self._database.write() as connection:
            lock_globally(connection, "webhooks")
            if (old := webhooks.find(connection, name, lock=True)) is not None:
                if (changed := replace(old, **wanted)) != old:
                    webhooks.update(connection, old, **wanted)
                    _hasten(connection, old)
                    audit.append_with_receipt(connection, caller, None, "webhook.update", name)
                return _report(connection, changed)
            if len(webhooks.list_all(connection, PageRequest()).items) >= MAX_WEBHOOKS:
                raise InvalidInputError(f"There can be {MAX_WEBHOOKS} webhooks.")
            secret = new_secret()
            sealed = self._vault.seal(secret.encode())
            webhook = Webhook(
                new_id(), name, **wanted, created_at=now_ms(), position=head, sealed_secret=sealed
            )
            webhooks.insert(connection, webhook)
            audit.append(connection, caller, None, "webhook.create", name)
            keep_receipt(connection, caller, is_new=True)
        return WebhookReport(webhook, 0, secret)

    def get(self, caller: Caller, name: str) -> WebhookReport:
        with self._database.read() as connection:
            return _report(connection, _existing(connection, caller, name))

    def list(self, caller: Caller, page: PageRequest) -> Page[WebhookReport]:
        caller.require(Permission.OPERATE)
        with self._database.read() as connection:
            found = webhooks.list_all(connection, page)
            return Page([_report(connection, one) for one in found.items], found.next_key)

    def attempts(self, caller: Caller, name: str, page: PageRequest) -> Page[Attempt]:
        with self._database.read() as connection:
            return webhooks.list_attempts(connection, _existing(connection, caller, name), page)

    def rotate(self, caller: Caller, name: str, grace_seconds: int) -> WebhookReport:
        """Until the grace ends, each delivery is signed with the old secret too."""
        secret = new_secret()
        with self._database.write() as connection:
            webhook = _existing(connection, caller, name, lock=True)
            webhooks.update(
                connection,
                webhook,
                sealed_secret=self._vault.seal(secret.encode()),
                sealed_old_secret=webhook.sealed_secret,
                old_secret_until=grace_seconds and now_ms() + grace_seconds * 1000,
            )
            audit.append_with_receipt(
                connection, caller, None, "webhook.rotate", name, grace_seconds=grace_seconds
            )
            return replace(_report(connection, webhook), secret=secret)

    def retry(self, caller: Caller, name: str) -> WebhookReport:
        with self._database.write() as connection:
            webhook = _existing(connection, caller, name, lock=True)
            _hasten(connection, webhook)
            return _report(connection, webhook)

    def delete(self, caller: Caller, name: str) -> None:
        with self._database.write() as connection:
            webhooks.delete(connection, _existing(connection, caller, name, lock=True))
            audit.append_with_receipt(connection, caller, None, "webhook.delete", name)


def _checked(name: str, request: Mapping[str, Any]) -> dict[str, Any]:
    if not is_tenant_name(name):
        raise InvalidInputError(
            "A webhook's name has up to 63 lowercase letters, digits, '-' and '_'.", field="name"
        )
    ensure_url(request["url"])
    ensure_types(request.get("types"))
    if wrong := [tenant for tenant in request.get("tenants") or () if not is_tenant_name(tenant)]:
        raise InvalidInputError(f"{wrong[0][:100]!r} cannot be a tenant's name.", field="tenants")
    return {key: request.get(key) for key in ("url", "types", "tenants")}


def _existing(connection: Connection, caller: Caller, name: str, *, lock: bool = False) -> Webhook:
    caller.require(Permission.OPERATE)
    if (webhook := webhooks.find(connection, name, lock=lock) if is_tenant_name(name) else None) is None:
        raise NotFoundError(f"Webhook does not exist: {name[:100]}")
    return webhook


def _hasten(connection: Connection, webhook: Webhook) -> None:
    """End every backoff. A round that is under way keeps its hold."""
    webhooks.update_pending(connection, webhook, None, due_at=0)
    if webhook.holder is None:
        webhooks.update(connection, webhook, due_at=0)


def _report(connection: Connection, webhook: Webhook) -> WebhookReport:
    return WebhookReport(webhook, webhooks.count_pending(connection, webhook))
