"""Accepts tokens from the operator's own identity provider."""

from dataclasses import dataclass
from json import JSONDecodeError

import jwt
import requests

from catalog_store.model.access import GLOBAL_ROLES, TENANT_ROLES
from catalog_store.model.errors import SetupError, UnauthenticatedError, UnavailableError
from catalog_store.model.names import is_tenant_name
from catalog_store.model.settings import Settings

# Never a shared-secret algorithm: the issuer's public key would then sign tokens.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_TIMEOUT_SECONDS = 5
_CLOCK_SKEW_SECONDS = 30
_NO_KEYS = "The identity provider's keys cannot be fetched."


@dataclass(frozen=True, slots=True)
class Identity:
    subject: str
    tenant: str | None
    role: str


class OidcVerifier:
    def __init__(self, settings: Settings) -> None:
        if not settings.oidc_audience:
            raise SetupError("LAKEWARD_OIDC_ISSUER needs LAKEWARD_OIDC_AUDIENCE too.")
        self._settings = settings
        self._keys: jwt.PyJWKClient | None = None

    def verify(self, token: str) -> Identity:
        settings, keys = self._settings, self._key_client()
        try:
            claims = jwt.decode(
                token,
                keys.get_signing_key_from_jwt(token).key,
                algorithms=_ALGORITHMS,
                audience=settings.oidc_audience,
                issuer=settings.oidc_issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except (jwt.PyJWKClientConnectionError, JSONDecodeError) as error:
            raise UnavailableError(_NO_KEYS) from error
        except (jwt.PyJWTError, TypeError, ValueError) as error:
            # The reason may quote the token's header, which can hold any text.
            reason = str(error).encode(errors="replace").decode()[:200]
            raise UnauthenticatedError(f"The token is not valid: {reason}") from None
        if not (claims["sub"] and claims["sub"].isprintable()):
            raise UnauthenticatedError("The token's sub is not a printable name.")
        tenant = claims.get(settings.oidc_tenant_claim)
        if tenant is not None and not (isinstance(tenant, str) and is_tenant_name(tenant)):
            raise UnauthenticatedError(f"The token's {settings.oidc_tenant_claim} is not a tenant's name.")
        claimed = claims.get(settings.oidc_role_claim)
        # Strongest first, for a claim that lists several.
        known = list(GLOBAL_ROLES) if tenant is None else list(reversed(TENANT_ROLES))
        role = next(
            (role for role in known if role in (claimed if isinstance(claimed, list) else [claimed])), None
        )
        if role is None:
            raise UnauthenticatedError(
                f"The token's {settings.oidc_role_claim} names none of {', '.join(known)}."
            )
        return Identity(claims["sub"], tenant, role)

    def _key_client(self) -> jwt.PyJWKClient:
        """With its keys loaded, so that the provider's failure is not taken for the token's."""
        url = f"{str(self._settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"
        try:
            if self._keys is None:
                keys_url = requests.get(url, timeout=_TIMEOUT_SECONDS).json()["jwks_uri"]
                self._keys = jwt.PyJWKClient(keys_url, timeout=_TIMEOUT_SECONDS)
            self._keys.get_signing_keys()
        except (requests.RequestException, jwt.PyJWTError, KeyError, TypeError, ValueError) as error:
            raise UnavailableError(_NO_KEYS) from error
        return self._keys
