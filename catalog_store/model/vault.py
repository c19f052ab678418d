"""Encrypts the secrets that the database keeps, under LAKEWARD_SECRET_KEY."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken

from catalog_store.model.errors import UnavailableError


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._cipher = Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret_key.encode()).digest()))

    def seal(self, secret: bytes) -> str:
        return self._cipher.encrypt(secret).decode()

    def unseal(self, sealed: str, what: str) -> bytes:
        """`what` names the secrets in the error."""
        try:
            return self._cipher.decrypt(sealed)
        except InvalidToken:
            raise UnavailableError(f"{what} were encrypted under another LAKEWARD_SECRET_KEY.") from None
