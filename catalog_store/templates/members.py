"""Tenants as the API shows them: each with the template that it follows."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from catalog_store.access.tenants import TenantReport
from catalog_store.core import Core
from catalog_store.model.access import Caller, Scope
from catalog_store.model.records import Page, PageRequest
from catalog_store.templates.store import templates


@dataclass(frozen=True, slots=True)
class MemberReport(TenantReport):
    template: str | None
    template_version: int | None


@dataclass(frozen=True, slots=True)
class MemberPreview(MemberReport):
    would_change: Sequence[str]


class Members:
    def __init__(self, core: Core) -> None:
        self._tenants = core.tenants
        self._database = core.resources.database

    def get(self, scope: Scope) -> MemberReport:
        report = self._tenants.get(scope)
        with self._database.read() as connection:
            return with_templates(connection, [report])[0]

    def list(
        self,
        caller: Caller,
        page: PageRequest,
        *,
        search: str | None,
        template: str | None,
        behind: bool = False,
    ) -> Page[MemberReport]:
        where = [templates.made_from(template)] if template else []
        if behind:
            where.append(templates.is_behind())
        found = self._tenants.list(caller, page, search=search, where=where)
        with self._database.read() as connection:
            return Page(with_templates(connection, found.items), found.next_key)


def with_templates(connection: Connection, reports: Sequence[TenantReport]) -> list[MemberReport]:
    origins = templates.names_for(connection, [report.tenant.id for report in reports])
    return [
        MemberReport(report.tenant, report.usage, *origins.get(report.tenant.id, (None, None)))
        for report in reports
    ]
