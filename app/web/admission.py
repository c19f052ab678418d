"""Decides whether a request may go on: its token, its share of threads, its tenant's rate, and its role."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Any

from werkzeug.datastructures import Authorization

from app.web.calls import Call
from app.web.client_socket import ClientSocket
from app.web.expected_ids import ensure_expected, expected_ids
from app.web.raw_paths import decode_segment
from catalog_store.jobs.queue import JOB_USER
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from catalog_store.model.names import FLEET_WAREHOUSE, TableName, ensure_namespace, split_namespace
from catalog_store.services import Catalog

View = Callable[..., Any]
_TENANT_VARIABLES = ("tenant", "prefix")
_INSIDE_TENANT = (
    Permission.DESCRIBE,
    Permission.READ,
    Permission.DEFINE,
    Permission.WRITE,
    Permission.ADMINISTER,
)


class Anyone(Enum):
    WITHOUT_A_TOKEN = "open"
    WITH_A_TOKEN = "authenticated"


@dataclass(frozen=True, slots=True)
class Rules:
    """Who may call a route, and what it does with an `Idempotency-Key`."""

    needs: Permission | Anyone
    # Whether a job's token may call it.
    for_jobs: bool = False
    # Whether a token for a browser may.
    for_browsers: bool = False
    # False for a POST that only reads.
    writes: bool = True
    # Given the receipt's details, then the route's own leading arguments.
    replay: View | None = None
    streams_body: bool = False
    # Whether the tenant in the path may be one that is yet to be made.
    makes_tenant: bool = False


def bearer_token(call: Call) -> str:
    header = call.header("Authorization") or ""
    scheme, _, token = header.partition(" ")
    if scheme == "Basic" and (basic := Authorization.from_header(header)) and basic.username == JOB_USER:
        return basic.password or ""
    if scheme.lower() != "bearer" or not token.strip():
        raise UnauthenticatedError("Send a token, as the header 'Authorization: Bearer …'.")
    return token.strip()


def admit(
    catalog: Catalog, call: Call, rules: Rules, variables: Mapping[str, str]
) -> tuple[Scope | Caller, dict[str, Any]]:
    """Return the view's first argument, and those that the path's variables make."""
    token = bearer_token(call)
    try:
        arguments = dict(_decoded(tuple(variables.items()), call.speaks_iceberg))
    except InvalidInputError:
        catalog.authentication.authenticate(token)
        raise
    tenant_name = next((arguments.pop(name) for name in _TENANT_VARIABLES if name in arguments), None)
    auth = call.auth = catalog.authentication.authenticate(token, tenant_name or "", arguments.get("table"))
    caller = call.caller = replace(auth.caller, request_id=call.request_id)
    if caller.lease and not rules.for_jobs:
        raise ForbiddenError("A job's token reaches only the job's own tables.")
    if caller.maker_key and not rules.for_browsers:
        raise ForbiddenError("A token for a browser can only run queries, and follow their jobs.")
    _charge_thread(call, caller)
    if caller.tenant_id is not None and not caller.lease:
        # Only the tenant's own principals spend its rate, whichever tenant they ask about.
        named = auth.tenant if auth.tenant and auth.tenant.id == caller.tenant_id else None
        catalog.rates.charge(named or catalog.authentication.home(caller).tenant)
    if tenant_name == FLEET_WAREHOUSE and call.speaks_iceberg:
        return catalog.fleet.warehouse.admit(caller, rules.needs, arguments)
    if expected := expected_ids(call, tenant_name, arguments):
        caller = replace(caller, expected_ids=expected)
    realm: Scope | Caller = caller
    if rules.makes_tenant:
        arguments["tenant"] = tenant_name
    elif tenant_name is not None:
        realm = Scope(caller, auth.scope().tenant)
    if isinstance(realm, Scope) and rules.needs in _INSIDE_TENANT:
        realm.require_somewhere(Permission(rules.needs))
    elif isinstance(rules.needs, Permission):
        caller.require(rules.needs)
    if isinstance(realm, Scope):
        ensure_expected(catalog, realm)
    return realm, arguments


def _charge_thread(call: Call, caller: Caller) -> None:
    """Count the request against its tenant's share of the threads, until its response has been sent."""
    connection = call.environ.get("gunicorn.socket")
    # Spark's calls are as few as the workers' slots, and other requests wait for them.
    if isinstance(connection, ClientSocket) and not caller.lease:
        holder = caller.tenant_id or caller.key
        # Sockets stay open, so they have a share of their own, and leave their tenant room for requests.
        connection.charge_to(f"sockets of {holder}" if call.is_socket else f"requests of {holder}")


@lru_cache(maxsize=1024)
def _decoded(variables: tuple[tuple[str, str], ...], plus_is_space: bool) -> Mapping[str, Any]:
    arguments: dict[str, Any] = {k: decode_segment(v, k, plus_is_space=plus_is_space) for k, v in variables}
    if "namespace" in arguments:
        arguments["namespace"] = ensure_namespace(split_namespace(arguments["namespace"]))
    for kind in arguments.keys() & {"table", "view"}:
        arguments[kind] = TableName(arguments.pop("namespace"), arguments[kind])
    return arguments
