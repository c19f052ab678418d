"""Ties a call to its dry run, so that it does what was shown or nothing."""

import hashlib

import orjson

from catalog_store.model.errors import ConflictError


def preview_id_of(*facts: object) -> str:
    """Return a digest of all that decides what a call does."""
    return hashlib.sha256(orjson.dumps(facts, default=str)).hexdigest()[:32]


def ensure_as_previewed(expected_id: str | None, actual_id: str, subject: object) -> None:
    """Raise unless the call would do what its dry run showed. With no id, there is no such condition."""
    if expected_id not in (None, actual_id):
        raise ConflictError(
            f"{subject} has changed since the dry run, so nothing was done.", field="expected_preview_id"
        )
