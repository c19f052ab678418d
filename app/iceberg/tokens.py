from urllib.parse import parse_qsl

from flask import Response, request
from marshmallow import fields

from app.iceberg.shared import ProtocolSchema
from app.web.admission import Anyone
from app.web.context import body_bytes, catalog, json_response
from app.web.routes import Blueprint, note_refusal
from catalog_store.model.errors import UnauthenticatedError

blueprint = Blueprint("iceberg_tokens", __name__, description="OAuth 2 tokens")

_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
_ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


class TokenRequestSchema(ProtocolSchema):
    grant_type = fields.String(required=True, metadata={"enum": ["client_credentials", _EXCHANGE]})
    client_id = fields.String()
    client_secret = fields.String()
    subject_token = fields.String()
    scope = fields.String(metadata={"description": "Accepted and passed over: the role decides."})


class TokenSchema(ProtocolSchema):
    access_token = fields.String()
    token_type = fields.String()
    expires_in = fields.Integer()
    issued_token_type = fields.String()


class OAuthErrorSchema(ProtocolSchema):
    error = fields.String()
    error_description = fields.String()


@blueprint.serve(
    "POST /v1/oauth/tokens",
    Anyone.WITHOUT_A_TOKEN,
    returns=TokenSchema,
    others={400: OAuthErrorSchema, 401: OAuthErrorSchema},
    doc={"requestBody": {"content": {"application/x-www-form-urlencoded": {"schema": TokenRequestSchema}}}},
)
def issue() -> Response | dict[str, object]:
    """Get a short-lived token for a client's id and secret, or for a token that has not expired.

    The id and secret come in the form or as HTTP Basic.
    """
    form = dict(parse_qsl(body_bytes().decode(errors="replace")))
    if form.get("grant_type") not in ("client_credentials", _EXCHANGE):
        kind = "unsupported_grant_type" if "grant_type" in form else "invalid_request"
        return _refusal(kind, f"Send a form whose grant_type is client_credentials or {_EXCHANGE}.", 400)
    client_id = form.get("client_id")
    secret = form.get("client_secret")
    if (basic := request.authorization) and basic.type == "basic" and not secret:
        # Java exchanges an expired token this way too.
        client_id = basic.username
        secret = basic.password
    if form["grant_type"] == _EXCHANGE and not secret:
        client_id = None
        secret = form.get("subject_token")
    try:
        token, seconds = catalog().authentication.issue_token(secret or "", client_id=client_id)
    except UnauthenticatedError as error:
        note_refusal(error)
        return _refusal("invalid_client", error.message, 401)
    return {
        "access_token": token,
        "token_type": "bearer",
        "expires_in": seconds,
        "issued_token_type": _ACCESS_TOKEN,
    }


def _refusal(kind: str, description: str, status: int) -> Response:
    response = json_response({"error": kind, "error_description": description}, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="lakeward"'
    return response
