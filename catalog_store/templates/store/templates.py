"""Templates, their versions, and which version each tenant has reached."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.access.store import tenants as tenant_rows
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import tenants
from catalog_store.model.records import Page, PageRequest, Tenant, new_id
from catalog_store.templates.model.templates import Binding, Membership, TemplateVersion
from catalog_store.templates.schema import template_tenants, template_versions, templates

_versions = template_versions.c
_members = template_tenants.c
_VERSIONS = sa.select(
    _versions.template_id, templates.c.name, _versions.version, _versions.created_at, _versions.created_by
).join_from(templates, template_versions)
_newer = template_versions.alias("newer")
_LATEST = _VERSIONS.where(
    _versions.version
    == sa.select(sa.func.max(_newer.c.version))
    .where(_newer.c.template_id == templates.c.id)
    .scalar_subquery()
)
_LATEST_NAMED = _LATEST.where(templates.c.name == sa.bindparam("name"))
_ONE = (_versions.template_id == sa.bindparam("template_id"), _versions.version == sa.bindparam("version"))
_NUMBERED = _VERSIONS.where(*_ONE)
_HOLD = sa.select(_versions.version).where(*_ONE).with_for_update(read=True, key_share=True)
_MEMBER = (
    sa.select(tenants, template_tenants)
    .join_from(tenants, template_tenants)
    .where(tenants.c.id == sa.bindparam("tenant_id"), tenant_rows.IS_LIVE)
)
_NAMES = (
    sa.select(_members.tenant_id, templates.c.name, _members.version)
    .join_from(template_tenants, templates, templates.c.id == _members.template_id)
    .where(_members.tenant_id.in_(sa.bindparam("ids", expanding=True)))
)
_LEAVE = sa.delete(template_tenants).where(_members.tenant_id == sa.bindparam("tenant_id"))
_JOIN = sa.insert(template_tenants)


def _version(row: RowMapping | None) -> TemplateVersion | None:
    return None if row is None else TemplateVersion(**row)


def _key(version: TemplateVersion) -> dict[str, Any]:
    return {"template_id": version.template_id, "version": version.version}


def latest(connection: Connection, name: str) -> TemplateVersion | None:
    return _version(connection.execute(_LATEST_NAMED, {"name": name}).mappings().first())


def find_version(connection: Connection, template_id: str, number: int) -> TemplateVersion | None:
    return _version(
        connection.execute(_NUMBERED, {"template_id": template_id, "version": number}).mappings().first()
    )


def list_latest(connection: Connection, page: PageRequest) -> Page[TemplateVersion]:
    return fetch_page(connection, _LATEST, templates.c.name, page, lambda row: TemplateVersion(**row))


def list_versions(connection: Connection, template_id: str, page: PageRequest) -> Page[TemplateVersion]:
    query = _VERSIONS.where(templates.c.id == template_id)
    return fetch_page(connection, query, _versions.version, page, lambda row: TemplateVersion(**row))


def read(connection: Connection, version: TemplateVersion) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Its content, and its columns' traces."""
    row = connection.execute(
        sa.select(_versions.content, _versions.traces).where(*_ONE), _key(version)
    ).first()
    return None if row is None else (row.content, row.traces)


def take_number(connection: Connection, name: str) -> tuple[str, int]:
    """The template's id, which is made if need be, and its next version. Hold the lock on templates."""
    counted = (
        sa.update(templates).where(templates.c.name == name).values(last_version=templates.c.last_version + 1)
    )
    if row := connection.execute(counted.returning(templates.c.id, templates.c.last_version)).first():
        return row.id, row.last_version
    connection.execute(sa.insert(templates).values(id=(template_id := new_id()), name=name, last_version=1))
    return template_id, 1


def insert(
    connection: Connection, version: TemplateVersion, content: Mapping[str, Any], traces: Mapping[str, Any]
) -> None:
    values = {
        "created_at": version.created_at,
        "created_by": version.created_by,
        "content": content,
        "traces": traces,
    }
    connection.execute(sa.insert(template_versions), _key(version) | values)


def hold(connection: Connection, version: TemplateVersion) -> bool:
    """Whether it still exists. It then cannot be deleted until the transaction ends."""
    return connection.scalar(_HOLD, _key(version)) is not None


def lock_versions(connection: Connection, template_id: str) -> Sequence[int]:
    """Until the transaction ends, no tenant can join any of them."""
    query = sa.select(_versions.version).where(_versions.template_id == template_id)
    return connection.scalars(query.with_for_update()).all()


def delete(connection: Connection, template_id: str) -> None:
    connection.execute(sa.delete(templates).where(templates.c.id == template_id))


def delete_version(connection: Connection, version: TemplateVersion) -> None:
    connection.execute(sa.delete(template_versions).where(*_ONE), _key(version))


def count_tenants(connection: Connection, template_id: str, *, dropped_too: bool = False) -> dict[int, int]:
    """By version."""
    query = sa.select(_members.version, sa.func.count()).where(_members.template_id == template_id)
    query = query if dropped_too else query.join(tenants).where(tenant_rows.IS_LIVE)
    return dict(connection.execute(query.group_by(_members.version)).all())


def list_tenants(connection: Connection, template_id: str) -> dict[str, str]:
    """Their ids by name, in the order of their names."""
    query = sa.select(tenants.c.name, tenants.c.id).join(template_tenants).order_by(tenants.c.name)
    return dict(
        connection.execute(query.where(_members.template_id == template_id, tenant_rows.IS_LIVE)).all()
    )


def made_from(name: str) -> sa.ColumnElement[bool]:
    """A condition on `tenants`."""
    named = sa.select(templates.c.id).where(templates.c.name == name).scalar_subquery()
    return sa.exists().where(_members.tenant_id == tenants.c.id, _members.template_id == named)


def is_behind() -> sa.ColumnElement[bool]:
    """A condition on `tenants`: their template has a later version."""
    versions = template_versions.c
    return sa.exists().where(
        _members.tenant_id == tenants.c.id,
        versions.template_id == _members.template_id,
        versions.version > _members.version,
    )


def names_for(connection: Connection, tenant_ids: Sequence[str]) -> dict[str, tuple[str, int]]:
    """The template and version of each that has one."""
    return {row.tenant_id: (row.name, row.version) for row in connection.execute(_NAMES, {"ids": tenant_ids})}


def find_member(connection: Connection, tenant_id: str) -> tuple[Tenant, Membership] | None:
    if (row := connection.execute(_MEMBER, {"tenant_id": tenant_id}).mappings().first()) is None:
        return None
    bindings = {key: Binding(**binding) for key, binding in row[_members.bindings].items()}
    return tenant_rows.from_row(row), Membership(row[_members.template_id], row[_members.version], bindings)


def set_membership(connection: Connection, tenant: Tenant, membership: Membership | None) -> None:
    """Hold the tenant's lock."""
    connection.execute(_LEAVE, {"tenant_id": tenant.id})
    if membership is not None:
        values = {
            "template_id": membership.template_id,
            "version": membership.version,
            "bindings": membership.bindings,
        }
        connection.execute(_JOIN, {"tenant_id": tenant.id, **values})
