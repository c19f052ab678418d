"""Templates and their versions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.db.database import Database, lock_globally
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Caller, Permission
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, InvalidInputError, NotFoundError
from catalog_store.model.limits import MAX_TENANT_NAME_LENGTH
from catalog_store.model.names import is_tenant_name
from catalog_store.model.records import Page, PageRequest
from catalog_store.sql.views import Views
from catalog_store.templates.content import columns_by_table, ensure_valid, trace
from catalog_store.templates.model.templates import TemplateVersion
from catalog_store.templates.store import templates
from catalog_store.templates.views import VIEW_SCHEMAS, with_view_schemas

# Held by whatever adds or deletes a version, or queues a rollout of one.
TEMPLATES_LOCK = "templates"


@dataclass(frozen=True, slots=True)
class VersionReport:
    version: TemplateVersion
    # The template's live tenants, by the version that they have reached.
    tenants_by_version: Mapping[int, int]
    content: Mapping[str, Any] | None = None

    @property
    def tenants(self) -> int:
        return sum(self.tenants_by_version.values())

    @property
    def tenants_here(self) -> int:
        return self.tenants_by_version.get(self.version.version, 0)

    @property
    def tenants_behind(self) -> int:
        return self.tenants - self.tenants_here


def existing_version(connection: Connection, name: str, number: int | str | None = None) -> TemplateVersion:
    """With no number, the latest."""
    if (latest := templates.latest(connection, name) if is_tenant_name(name) else None) is None:
        raise NotFoundError(f"Template does not exist: {name[:100]}", field="template")
    if number is None:
        return latest
    text = str(number)
    is_number = text.isascii() and text.isdigit() and len(text) < 19
    if (
        found := templates.find_version(connection, latest.template_id, int(text)) if is_number else None
    ) is None:
        raise NotFoundError(f"The template {name} has no version {text[:100]}.", field="version")
    return found


class TemplateVersions:
    def __init__(self, database: Database, formats: TableFormats, views: Views) -> None:
        self._views = views
        self._database = database
        self._formats = formats

    def put(self, caller: Caller, name: str, request: Mapping[str, Any]) -> tuple[VersionReport, bool]:
        """A new version, unless the latest says the same. Also says whether the template is new."""
        content = self._completed(caller, name, self._checked(caller, name, request))
        with self._database.write() as connection:
            lock_globally(connection, TEMPLATES_LOCK)
            latest = templates.latest(connection, name)
            earlier, traces = (templates.read(connection, latest) if latest else None) or ({}, {})
            if latest and earlier == content:
                return _report(connection, latest, content), False
            template_id, number = templates.take_number(connection, name)
            version = TemplateVersion(template_id, name, number, now_ms(), caller.name)
            templates.insert(connection, version, content, trace(content, traces, number))
            action = "template.update" if latest else "template.create"
            audit.append_with_receipt(connection, caller, None, action, name, version=number)
            return _report(connection, version, content), latest is None

    def would_change(self, caller: Caller, name: str, request: Mapping[str, Any]) -> list[str]:
        """Return the parts that differ from the latest version's. No worker checks the views."""
        content = self._checked(caller, name, request)
        earlier = self._latest_content(name)
        return [key for key, value in content.items() if earlier.get(key) != value]

    def _checked(self, caller: Caller, name: str, request: Mapping[str, Any]) -> dict[str, Any]:
        caller.require(Permission.PROVISION)
        if not is_tenant_name(name):
            raise InvalidInputError(
                f"A template's name has up to {MAX_TENANT_NAME_LENGTH} lowercase letters, digits, '-' and '_'.",
                field="template",
            )
        # As it will be read back, so that the two can be compared.
        content = orjson.loads(orjson.dumps(request))
        ensure_valid(content, self._formats)
        return content

    def _latest_content(self, name: str) -> Mapping[str, Any]:
        with self._database.read() as connection:
            latest = templates.latest(connection, name)
            content, _ = (templates.read(connection, latest) if latest else None) or ({}, {})
        return content

    def _completed(self, caller: Caller, name: str, request: Mapping[str, Any]) -> Mapping[str, Any]:
        """A request that the latest version was made from needs no worker."""
        earlier = self._latest_content(name)
        if {key: value for key, value in earlier.items() if key != VIEW_SCHEMAS} == request:
            return earlier
        return with_view_schemas(request, columns_by_table(request), self._views, caller)

    def exists(self, name: str) -> bool:
        with self._database.read() as connection:
            return is_tenant_name(name) and templates.latest(connection, name) is not None

    def get(self, caller: Caller, name: str, number: str | None = None) -> VersionReport:
        caller.require(Permission.LIST_TENANTS)
        with self._database.read() as connection:
            version = existing_version(connection, name, number)
            if (stored := templates.read(connection, version)) is None:
                raise NotFoundError(
                    f"Version {version.version} of the template {name} has just been deleted."
                )
            return _report(connection, version, stored[0])

    def list(self, caller: Caller, page: PageRequest) -> Page[VersionReport]:
        caller.require(Permission.LIST_TENANTS)
        with self._database.read() as connection:
            found = templates.list_latest(connection, page)
            return Page([_report(connection, version) for version in found.items], found.next_key)

    def list_versions(self, caller: Caller, name: str, page: PageRequest) -> Page[VersionReport]:
        caller.require(Permission.LIST_TENANTS)
        with self._database.read() as connection:
            template_id = existing_version(connection, name).template_id
            found = templates.list_versions(connection, template_id, page)
            counts = templates.count_tenants(connection, template_id)
        return Page([VersionReport(version, counts) for version in found.items], found.next_key)

    def delete(self, caller: Caller, name: str, *, detach: bool) -> None:
        """Its tenants keep their tables."""
        caller.require(Permission.PROVISION)
        with self._database.write() as connection:
            version, _ = _take_out(connection, name, None)
            if (count := _report(connection, version).tenants) and not detach:
                raise ConflictError(
                    f"The template {name} has tenants ({count:,}): add ?detach=true to leave them without one."
                )
            templates.delete(connection, version.template_id)
            audit.append_with_receipt(connection, caller, None, "template.delete", name, detached=count)

    def delete_version(self, caller: Caller, name: str, number: str) -> None:
        caller.require(Permission.PROVISION)
        with self._database.write() as connection:
            version, versions = _take_out(connection, name, number)
            if versions == 1:
                raise ConflictError(f"That is the only version of {name}: delete the template instead.")
            counts = templates.count_tenants(connection, version.template_id, dropped_too=True)
            if count := counts.get(version.version):
                raise ConflictError(
                    f"Tenants ({count:,}, dropped ones included) are at version {version.version} of {name}, "
                    "and their next rollout starts from it."
                )
            templates.delete_version(connection, version)
            audit.append_with_receipt(
                connection, caller, None, "template.delete_version", name, version=version.version
            )


def _take_out(connection: Connection, name: str, number: str | None) -> tuple[TemplateVersion, int]:
    """The version, which no tenant can now join, and how many the template has."""
    lock_globally(connection, TEMPLATES_LOCK)
    version = existing_version(connection, name, number)
    if unfinished := jobs.unfinished_for(connection, version.template_id):
        raise ConflictError(f"The template {name} is being rolled out, by the job {unfinished[0].id}.")
    return version, len(templates.lock_versions(connection, version.template_id))


def _report(
    connection: Connection, version: TemplateVersion, content: Mapping[str, Any] | None = None
) -> VersionReport:
    return VersionReport(version, templates.count_tenants(connection, version.template_id), content)
