from catalog_store.model.errors import ConflictError, RateLimitedError


class BufferFullError(RateLimitedError):
    type_name = "BufferFullException"


class InvalidSequenceError(ConflictError):
    type_name = "InvalidSequenceException"
