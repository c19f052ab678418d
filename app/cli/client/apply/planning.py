"""Compares the file with the server, and changes nothing. What the file leaves out keeps its value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import click

from app.cli.client.addresses import API, realm, segment
from app.cli.client.apply.document import Document, GlobalPrincipal, Grant, Principal, Tenant, stated
from app.cli.client.connection import Connection, RefusalError
from catalog_store.model import exact_json
from catalog_store.model.names import join_namespace
from catalog_store.model.restrictions import TERMS

_SETTINGS = ("template", "state", "properties", "quota", "storage", "allowed_locations")
# These may hold a secret.
_NOT_SHOWN = ("url", "storage")


@dataclass(frozen=True, slots=True)
class Change:
    is_new: bool
    kind: str
    name: str
    # A line for each field that differs.
    differences: Sequence[str]
    # Returns the server's answer.
    make: Callable[[], Any]


class Planner:
    def __init__(self, api: Connection, document: Document, *, roll_out: bool) -> None:
        self._api = api
        self._document = document
        self._roll_out = roll_out
        # The templates whose tenants will be behind, unless they are rolled out.
        self.behind: list[str] = []

    def changes(self) -> Iterator[Change]:
        """Each comes after those that it needs."""
        document = self._document
        for name, content in document.templates.items():
            with naming(f"template {name}"):
                yield from self._template(name, content)
        # Before the tenants, so that they are told of them.
        for name, webhook in document.webhooks.items():
            with naming(f"webhook {name}"):
                yield from self._webhook(name, stated(webhook))
        yield from self._principals(None, document.principals, exists=True)
        for name, tenant in document.tenants.items():
            with naming(f"tenant {name}"):
                yield from self._tenant(name, tenant)
        for name, wanted in document.sources.items():
            with naming(f"source {name}"):
                yield from self._source(name, wanted)

    @cached_property
    def _templates(self) -> dict[str, Any]:
        return self._by_name(f"{API}/templates")

    @cached_property
    def _tenants(self) -> dict[str, Any]:
        return self._by_name(f"{API}/tenants")

    @cached_property
    def _webhooks(self) -> dict[str, Any]:
        return self._by_name(f"{API}/webhooks")

    @cached_property
    def _sources(self) -> dict[str, Any]:
        return self._by_name(f"{API}/sources")

    def _by_name(self, path: str) -> dict[str, Any]:
        return {item["name"]: item for item in self._api.items(path)}

    def _put(self, path: str, body: Mapping[str, Any]) -> Callable[[], Any]:
        return partial(self._api.call, "PUT", path, body)

    def _would_change(self, path: str, body: Mapping[str, Any]) -> list[str]:
        """Only the server can compare a secret, or what it spells in its own way."""
        return self._api.rehearse("PUT", path, body, dry_run=True)["would_change"]

    def _template(self, name: str, content: Mapping[str, Any]) -> Iterator[Change]:
        path = f"{API}/templates/{segment(name)}"
        current = self._templates.get(name)
        if changed := self._would_change(path, content):
            yield Change(
                current is None, "template", name, changed if current else (), self._put(path, content)
            )
        if behind := current and current["tenants" if changed else "tenants_behind"]:
            if self._roll_out:
                yield Change(
                    False, "rollout", name, [f"tenants: {behind:,}"], partial(self._roll, name, path)
                )
            else:
                self.behind.append(name)

    def _roll(self, name: str, path: str) -> None:
        counts = self._api.run(f"{path}/rollout", {})["counts"]
        if behind := counts["skipped"] + counts["failed"]:
            raise click.ClickException(
                f"It left {behind:,} behind. To see why: lakeward template rollout {name} --dry-run"
            )

    def _webhook(self, name: str, wanted: Mapping[str, Any]) -> Iterator[Change]:
        current = self._webhooks.get(name)
        kept = {key: current[key] for key in ("url", "types", "tenants")} if current else {}
        body = {**kept, **wanted}
        if body != kept or current is None:
            yield Change(
                current is None,
                "webhook",
                name,
                _differences(kept, body),
                self._put(f"{API}/webhooks/{segment(name)}", body),
            )

    def _source(self, name: str, wanted: Mapping[str, Any]) -> Iterator[Change]:
        path = f"{API}/sources/{segment(name)}"
        if (current := self._sources.get(name)) is None:
            # Its checks may need a template or a tenant that is yet to be made.
            yield Change(True, "source", name, _differences({}, wanted), self._put(path, wanted))
            return
        changed = self._would_change(path, {key: value for key, value in wanted.items() if key != "template"})
        if wanted.get("template", current["template"]) != current["template"]:
            changed.append("template")
        if changed:
            shown = {**current, "tables": current["table_patterns"]}
            yield Change(
                False, "source", name, [_line(key, shown, wanted) for key in changed], self._put(path, wanted)
            )

    def _tenant(self, name: str, tenant: Tenant) -> Iterator[Change]:
        current = self._tenants.get(name)
        yield from self._settings(name, current, stated(tenant, *_SETTINGS))
        for kind, path, wanted in (
            ("capture", f"{realm(name)}/cdc/settings", tenant.capture or {}),
            ("maintenance", f"{realm(name)}/maintenance", stated(tenant.maintenance)),
        ):
            kept = self._overrides(path) if wanted and current else {}
            if differences := _differences(kept, dict.fromkeys(kept) | _overridden(kept, wanted)):
                yield Change(not kept, kind, name, differences, partial(self._override, path, wanted))
        yield from self._principals(name, tenant.principals or {}, exists=current is not None)

    def _overrides(self, path: str) -> dict[str, Any]:
        return self._api.call("GET", path)["overrides"]

    def _override(self, path: str, wanted: Mapping[str, Any]) -> Any:
        """They are read again, since a template may have set some by now."""
        return self._api.call("PUT", path, _overridden(self._overrides(path), wanted))

    def _settings(
        self, name: str, current: Mapping[str, Any] | None, wanted: Mapping[str, Any]
    ) -> Iterator[Change]:
        kept = {key: current[key] for key in wanted} if current else {}
        body = _merged(kept, wanted)
        if current and body == kept:
            return
        template = body.get("template")
        if template and template not in self._document.templates and template not in self._templates:
            raise click.ClickException(f"There is no template {template}.")
        changed = self._would_change(realm(name), {key: body[key] for key in body.keys() - {"template"}})
        if template != kept.get("template"):
            changed.append("template")
        if changed or current is None:
            lines = [_line(key, kept, body) for key in _SETTINGS if key in changed and key in body]
            yield Change(current is None, "tenant", name, lines, self._put(realm(name), body))

    def _principals(
        self, tenant: str | None, wanted: Mapping[str, Principal | GlobalPrincipal], *, exists: bool
    ) -> Iterator[Change]:
        path = f"{realm(tenant)}/principals"
        listed = self._by_name(path) if wanted and exists else {}
        for name, principal in wanted.items():
            label = f"{tenant}/{name}" if tenant else name
            own = f"{path}/{segment(name)}"
            role = {"role": principal.role}
            if name not in listed:
                make = partial(self._api.call, "POST", path, {"name": name, **role})
                yield Change(True, "principal", label, _differences({}, role), make)
            elif differences := _differences(listed[name], role):
                yield Change(
                    False, "principal", label, differences, partial(self._api.call, "PATCH", own, role)
                )
            if isinstance(principal, Principal) and principal.grants:
                held = list(self._api.items(f"{own}/grants")) if name in listed else []
                for grant in principal.grants:
                    yield from self._grant(f"{own}/grants", label, grant, held)

    def _grant(
        self, path: str, label: str, grant: Grant, held: Sequence[Mapping[str, Any]]
    ) -> Iterator[Change]:
        target = {"namespace": join_namespace(grant.levels), "table": grant.table}
        current = next(
            (one for one in held if target.items() <= one.items() and not one.get("dropped")), None
        )
        kept = {key: current.get(key) for key in ("role", *TERMS)} if current else {}
        wanted = stated(grant, "role", *TERMS)
        if (masks := wanted.get("masks")) is not None:
            wanted["masks"] = _masks(kept.get("masks") or {}, masks) or None
        differences = _differences(kept, wanted)
        if current and current.get("applies") is False and not differences:
            differences = ["It no longer fits its table, and is made again."]
        if differences:
            name = f"{label} on {grant.target}"
            make = partial(self._api.call, "POST", path, {**target, **kept, **wanted})
            yield Change(current is None, "grant", name, differences, make)


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Say which part of the file an error is about."""
    try:
        yield
    except RefusalError as refusal:
        raise RefusalError(
            {**refusal.error, "message": f"{what}: {refusal.error['message']}", "at": what}
        ) from None
    except click.ClickException as error:
        raise click.ClickException(f"{what}: {error.message}") from None


def _merged(kept: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(kept)
    for key, value in wanted.items():
        is_nested = isinstance(value, Mapping) and isinstance(kept.get(key), Mapping)
        merged[key] = _merged(kept[key], value) if is_nested else value
    return merged


def _overridden(kept: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Like `_merged`, but null takes an override away."""
    merged = dict(kept)
    for key, value in wanted.items():
        merged[key] = _overridden(kept.get(key) or {}, value) if isinstance(value, Mapping) else value
        if merged[key] in (None, {}):
            del merged[key]
    return merged


def _masks(kept: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str]:
    """One that the file leaves out stays, or a column that was renamed would lose its mask."""
    merged = {**kept, **{column: mask or "null" for column, mask in wanted.items()}}
    return {column: mask for column, mask in merged.items() if mask != "unmasked"}


def _differences(kept: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    return [_line(key, kept, wanted) for key, value in wanted.items() if kept.get(key) != value]


def _line(key: str, kept: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    if key in _NOT_SHOWN:
        return f"{key}: (not shown)"
    before = f"{exact_json.dumps(kept[key]).decode()} -> " if kept.get(key) is not None else ""
    return f"{key}: {before}{exact_json.dumps(wanted[key]).decode()}"
