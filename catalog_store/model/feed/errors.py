"""Why a consumer cannot go on from its offset."""

from catalog_store.model.errors import ConflictError

START_AGAIN = "Read the feed with no offset to start again from the current rows."


class OffsetExpiredError(ConflictError):
    type_name = "OffsetExpiredException"


class OffsetRolledBackError(ConflictError):
    type_name = "OffsetRolledBackException"
