"""Makes a tenant from a template, or gives one that exists a template: all of it, or nothing."""

from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.access.store import tenants
from catalog_store.access.tenants import TENANTS_LOCK, report_on
from catalog_store.catalog import audit
from catalog_store.core import Core
from catalog_store.db.database import lock_globally
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import (
    CommitFailedError,
    CommitStateUnknownError,
    ConflictError,
    InvalidInputError,
    LakewardError,
    NotFoundError,
)
from catalog_store.model.previews import preview_id_of
from catalog_store.model.records import Tenant, TenantState
from catalog_store.templates.applying import DiffApplier
from catalog_store.templates.content import ContentCache
from catalog_store.templates.diff import diff_of_new, diff_tenant
from catalog_store.templates.members import MemberPreview, MemberReport, with_templates
from catalog_store.templates.model.templates import TemplateVersion
from catalog_store.templates.store import templates
from catalog_store.templates.versions import existing_version

_SETTINGS = ("state", "properties", "quota", "storage", "allowed_locations")


class Provisioning:
    def __init__(self, core: Core, contents: ContentCache, applier: DiffApplier) -> None:
        self._tenants = core.tenants
        self._database = core.resources.database
        self._warehouse = core.resources.warehouse
        self._core = core
        self._contents = contents
        self._applier = applier

    def put(
        self, caller: Caller, name: str, fields: Mapping[str, Any], if_match: Container[str] | None = None
    ) -> tuple[MemberReport, bool]:
        """Create or update a tenant, and say whether it is new. Omitted fields keep their values.

        A tenant that has the `template` already stays at its version until a rollout.
        With `if_match`, the tenant must have one of those tags, as `settings_tag` gives them.
        """
        if fields.get("template") is None:
            return self._put_without_template(caller, name, fields, if_match)
        try:
            return self._put(caller, name, fields, if_match)
        except CommitFailedError:
            # Most likely the same request, sent twice, which has now made the tenant.
            return self._put(caller, name, fields, if_match)

    def preview(self, caller: Caller, name: str, fields: Mapping[str, Any]) -> MemberPreview:
        """Return the tenant with these settings. Whether a template's tables would fit it is not checked."""
        blank = self._tenants.blank(caller, name, fields)
        with self._database.read() as connection:
            existing = tenants.find(connection, name)
            tenant = self._tenants.preview(connection, caller, existing, blank, fields)
            report = _report(connection, tenant)
            template = fields.get("template", report.template)
            version = report.template_version if template == report.template else None
            if template is not None and version is None:
                version = _wanted_version(connection, template).version
        before = existing or blank
        changed = [key for key in _SETTINGS if getattr(tenant, key) != getattr(before, key)]
        if tenant.storage_secret != before.storage_secret and "storage" not in changed:
            changed.append("storage")
        if template != report.template:
            changed.append("template")
        return MemberPreview(tenant, report.usage, template, version, changed)

    def _put_without_template(
        self, caller: Caller, name: str, fields: Mapping[str, Any], if_match: Container[str] | None
    ) -> tuple[MemberReport, bool]:
        blank = self._tenants.blank(caller, name, fields)
        with self._database.write() as connection:
            _ensure_match(connection, name, if_match)
            tenant, created = self._tenants.save(connection, caller, blank, fields)
            if "template" in fields and templates.names_for(connection, [tenant.id]):
                templates.set_membership(connection, tenant, None)
                audit.append(connection, caller, tenant.id, "tenant.detach", name)
            return _report(connection, tenant), created

    def _put(
        self, caller: Caller, name: str, fields: Mapping[str, Any], if_match: Container[str] | None
    ) -> tuple[MemberReport, bool]:
        blank = self._tenants.blank(caller, name, fields)
        with self._database.read() as connection:
            version = _wanted_version(connection, fields["template"])
            content = self._contents.get(connection, version.template_id, version.version)
            existing = tenants.find(connection, name)
            member = templates.find_member(connection, existing.id) if existing else None
            tenant = self._tenants.preview(connection, caller, existing, blank, fields)

        def save(connection: Connection) -> Tenant:
            _ensure_match(connection, name, if_match)
            saved, _ = self._tenants.save(connection, caller, blank, fields)
            if (saved.id, saved.root) != (tenant.id, tenant.root):
                raise CommitFailedError(f"Another request changed the tenant {name} meanwhile. Try again.")
            return saved

        if member and member[1].template_id == version.template_id:
            with self._database.write() as connection:
                return _report(connection, save(connection)), False
        # A tenant can be given its tables in the request that makes it read-only, or that ends that.
        writable = existing is None or existing.state == TenantState.ACTIVE
        scope = Scope(
            caller, replace(tenant, state=TenantState.ACTIVE) if writable else tenant
        ).without_request_key()
        scope.require(Permission.DEFINE)
        diff = (
            diff_tenant(self._core, scope, content, None, None) if existing else diff_of_new(scope, content)
        )
        diff.ensure_possible(migrate=False)

        def first(connection: Connection) -> None:
            save(connection)
            quotas.ensure_room(connection, scope, tables=len(diff.missing))

        try:
            self._applier.apply(diff, first)
        except LakewardError as error:
            if existing is None and not isinstance(error, CommitStateUnknownError):
                self._remove_folder(tenant)
            raise
        with self._database.read() as connection:
            return _report(connection, tenant), existing is None

    def _remove_folder(self, tenant: Tenant) -> None:
        """Its name is the id that this request chose, so nothing else can be in it."""
        with suppress(LakewardError):
            self._warehouse.store(tenant, tenant.root).delete_folder(tenant.root)


def _wanted_version(connection: Connection, template: str) -> TemplateVersion:
    try:
        return existing_version(connection, template)
    except NotFoundError as error:
        raise InvalidInputError(error.message, field="template") from None


def settings_tag(tenant: Tenant) -> str:
    """Return a digest that changes with the tenant's settings, and not with its usage."""
    properties = sorted(tenant.properties.items())
    storage = sorted((tenant.storage or {}).items())
    return preview_id_of(tenant.id, tenant.state, properties, tenant.quota, storage, tenant.allowed_locations)


def _ensure_match(connection: Connection, name: str, tags: Container[str] | None) -> None:
    """Raise unless the tenant has one of the tags. It then stays so until the transaction ends."""
    if tags is None:
        return
    lock_globally(connection, TENANTS_LOCK)
    tenant = tenants.find(connection, name, lock=True)
    if tenant is None or settings_tag(tenant) not in tags:
        raise ConflictError(
            f"The tenant {name} has changed since it was read, so nothing was done.", field="If-Match"
        )


def _report(connection: Connection, tenant: Tenant) -> MemberReport:
    return with_templates(connection, report_on(connection, [tenant]))[0]
