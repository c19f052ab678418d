from catalog_store.model.errors import ConflictError


class VerificationFailedError(ConflictError):
    """The rewritten files do not hold the rows that they were to replace."""

    type_name = "VerificationFailedException"
