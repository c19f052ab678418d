"""Declares a route. Every one passes through here, so none can leave out authentication."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Any, NoReturn

import flask_smorest
from flask import Response, request
from marshmallow import EXCLUDE, Schema, ValidationError
from webargs.flaskparser import FlaskParser

from app.web import idempotency, openapi
from app.web.admission import Anyone, Rules, View, admit
from app.web.context import catalog, current_call, json_body, no_content, speaks_iceberg
from app.web.counts import ensure_counts
from app.web.errors import invalid_fields
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import (
    ForbiddenError,
    LakewardError,
    NoSuchTenantError,
    UnauthenticatedError,
)

ANONYMOUS = Caller("anonymous", "anonymous", "none")


class _Parser(FlaskParser):
    DEFAULT_VALIDATION_STATUS = 400

    def load_json(self, req: object, schema: Schema) -> dict[str, Any]:
        ensure_counts(schema, body := json_body())
        return body

    def handle_error(self, error: ValidationError, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise invalid_fields(next(iter(error.messages_dict.values())))


class Blueprint(flask_smorest.Blueprint):
    ARGUMENTS_PARSER = _Parser()

    def __init__(self, name: str, *args: Any, operation_prefix: str | None = None, **options: Any) -> None:
        """Each `operationId` starts with `operation_prefix`, which by default is the name."""
        super().__init__(name, *args, **options)
        self._operation_prefix = operation_prefix or name

    def serve(
        self,
        route: str,
        needs: Permission | Anyone,
        *,
        query: type[Schema] | None = None,
        body: type[Schema] | None = None,
        returns: type[Schema] | None = None,
        status: int = 200,
        others: Mapping[int, type[Schema]] | None = None,
        doc: Mapping[str, Any] | None = None,
        suffix: str = "",
        **options: Any,
    ) -> Callable[[View], View]:
        """`route` is "METHOD /path", and `options` are those of `Rules`.

        `suffix` tells apart the routes of a view that is declared twice.

        The view gets the `Scope` if the path names a tenant and otherwise the `Caller`, then the path's
        variables (`table` as a whole `TableName`), then `query` and `body` if it declared them.
        """
        method, path = route.split(" ")
        if status == 204:
            options.setdefault("replay", _nothing_to_say)
        rules = Rules(needs, **options)

        def declare(view: View) -> View:
            inner = self.response(status, returns)(view if status != 204 else _then_no_content(view))
            for code, schema in (others or {}).items():
                inner = self.alt_response(code, schema=schema, success=True)(inner)
            # Given a class, webargs would build the schema again for each request.
            if body is not None:
                inner = self.arguments(body(), arg_name="body", unknown=None)(inner)
            if query is not None:
                inner = self.arguments(query(), location="query", arg_name="query", unknown=None)(inner)
            outer = _guarded(inner, rules, takes_query=query is not None, takes_body=body is not None)
            name = view.__name__ + suffix
            outer = self.doc(**_documentation(f"{self._operation_prefix}_{name}", method, rules, doc or {}))(
                outer
            )
            outer.rules = rules
            self.route(re.sub(r"\{(\w+)\}", r"<\1>", path), methods=[method], endpoint=name)(outer)
            return view

        return declare


def parse_query(schema: type[Schema]) -> dict[str, Any]:
    """For a replay, which runs in place of the view and its declared arguments."""
    return Blueprint.ARGUMENTS_PARSER.parse(schema(), request, location="query", unknown=EXCLUDE)


def _then_no_content(view: View) -> View:
    @wraps(view)
    def wrapper(*args: Any, **kwargs: Any) -> Response:
        view(*args, **kwargs)
        return no_content()

    return wrapper


def _documentation(name: str, method: str, rules: Rules, doc: Mapping[str, Any]) -> dict[str, Any]:
    documented: dict[str, Any] = {"operationId": name, "x-needs": rules.needs.value, **doc}
    # By number, as flask-smorest has them: only then are they added to its own, and do not replace them.
    documented["responses"] = {int(status): response for status, response in doc.get("responses", {}).items()}
    if rules.needs is Anyone.WITHOUT_A_TOKEN:
        documented["security"] = []
    elif rules.writes and method not in ("GET", "HEAD"):
        documented[openapi.TAKES_KEY] = True
    return documented


def _guarded(view: View, rules: Rules, *, takes_query: bool, takes_body: bool) -> View:
    @wraps(view)
    def guard(**variables: str) -> Response:
        try:
            if rules.needs is Anyone.WITHOUT_A_TOKEN:
                return view(**variables)
            call = current_call()
            if call.failure:
                raise call.failure
            realm, arguments = admit(catalog(), call, rules, variables)
            if not speaks_iceberg():
                # `purge` in the body of a DELETE must not be passed over in silence.
                _refuse_any(() if takes_query else request.args)
                _refuse_any(() if takes_body or rules.streams_body else json_body())
            return _run(view, rules, realm, arguments)
        except (UnauthenticatedError, ForbiddenError, NoSuchTenantError) as refusal:
            note_refusal(refusal)
            raise

    return guard


def _refuse_any(fields: Iterable[str]) -> None:
    if unknown := {name: ["Unknown field."] for name in fields}:
        raise invalid_fields(unknown)


def note_refusal(refusal: LakewardError) -> None:
    caller = current_call().caller or ANONYMOUS
    # To one who may see every tenant, a missing one is no refusal.
    if caller.tenant_id is not None or not isinstance(refusal, NoSuchTenantError):
        catalog().audit_log.note_refusal(
            caller, f"{request.method} {request.url_rule}", request.path, refusal.message
        )


def _run(view: View, rules: Rules, realm: Scope | Caller, arguments: Mapping[str, Any]) -> Response:
    caller = realm.caller if isinstance(realm, Scope) else realm
    # A job's commits are made once by its steps, and leave no receipts to trim.
    repeatable = rules.writes and request.method not in ("GET", "HEAD") and not caller.lease
    key = idempotency.request_key(streams_body=rules.streams_body) if repeatable else None
    if key is None:
        return view(realm, **arguments)
    caller = replace(caller, request_key=key)
    keyed = replace(realm, caller=caller) if isinstance(realm, Scope) else caller
    replay = rules.replay and partial(_replay, rules.replay, keyed, arguments)
    return idempotency.run_once(caller, partial(view, keyed, **arguments), replay)


def _replay(
    replay: View, realm: Scope | Caller, arguments: Mapping[str, Any], details: Mapping[str, Any]
) -> Response:
    return replay(details, realm, **arguments)


def _nothing_to_say(*_args: object, **_kwargs: object) -> Response:
    return no_content()
