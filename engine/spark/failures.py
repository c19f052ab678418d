"""Says what a failure inside Spark means to the caller."""

import re
from typing import Any

from catalog_store.access.quotas import OVER_QUOTA
from catalog_store.formats.delta.drafts import EMPTY_PARTITION_RULE
from catalog_store.model import errors
from catalog_store.model.errors import LakewardError
from catalog_store.storage.disk_space import is_out_of_room

_ICEBERG = "org.apache.iceberg.exceptions."
_BAD_VALUE = re.compile(
    r"\[(ARITHMETIC_OVERFLOW|NUMERIC_VALUE_OUT_OF_RANGE|CAST_OVERFLOW|NOT_NULL_ASSERT_VIOLATION|DATETIME_OVERFLOW"
    r"|MALFORMED_RECORD_IN_PARSING|VARIANT_SIZE_LIMIT|DUPLICATED_MAP_KEY"
    r"|DELTA_NOT_NULL_CONSTRAINT_VIOLATED|DELTA_EXCEED_CHAR_VARCHAR_LIMIT)"
    r"[A-Z_.]*\] (.*?)(?:\.? (?:Use|If necessary|SQLSTATE)|$)",
    re.MULTILINE,
)
# Spark passes some on only as text, in the message of another exception.
_OUT_OF_MEMORY = re.compile(r"java\.lang\.OutOfMemoryError|Not enough memory to build and broadcast")
_NO_ROOM = re.compile(r"(No space left on device|Disk quota exceeded)\)?$")
# The first that any cause matches wins. Each is a class name's ending, and what the caller gets for it.
_MEANINGS: list[tuple[tuple[str, ...], type[LakewardError], str]] = [
    (
        ("StackOverflowError",),
        errors.InvalidInputError,
        "The filter or its pattern is too complex to evaluate.",
    ),
    ((".CommitStateUnknownException",), errors.UnavailableError, "The catalog did not confirm the commit."),
    (
        (f"{_ICEBERG}CommitFailedException",),
        errors.CommitFailedError,
        "Other writers kept changing the table: {}",
    ),
    ((f"{_ICEBERG}ForbiddenException",), errors.ForbiddenError, "{}"),
    ((f"{_ICEBERG}BadRequestException",), errors.ConflictError, "The catalog refused the commit. {}"),
    (
        (f"{_ICEBERG}NotFoundException", "FileNotFoundException", "NoSuchKeyException"),
        errors.DamagedTableError,
        "A file of the table is missing: {}",
    ),
    (("AccessDeniedException",), errors.DamagedTableError, "Storage refused a file that the table names: {}"),
    (
        (
            ".SdkException",
            ".SdkClientException",
            ".S3Exception",
            ".RESTException",
            ".ServiceFailureException",
            ".ServiceUnavailableException",
            ".NotAuthorizedException",
            ".ConnectException",
            ".AWSClientIOException",
        ),
        errors.UnavailableError,
        "Spark could not reach the storage or the catalog: {}",
    ),
]


def causes(error: BaseException) -> list[tuple[str, str]]:
    """The class and message of each Java exception behind a Python one, outermost first."""
    cause: Any = getattr(error, "_origin", None) or getattr(error, "java_exception", None)
    chain: list[tuple[str, str]] = []
    while cause is not None and len(chain) < 20:
        chain.append((cause.getClass().getName(), cause.getMessage() or ""))
        cause = cause.getCause()
    return chain


def is_conflict(error: BaseException) -> bool:
    """Whether another writer changed the rows that this write had read."""
    return any(
        kind == f"{_ICEBERG}ValidationException"
        and re.search(r"conflicting|Missing required files|Cannot commit", message)
        for kind, message in causes(error)
    )


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the JVM had no memory left, which may be any running job's doing."""
    return any(
        kind.endswith("OutOfMemoryError")
        or (kind.startswith(("java.", "org.apache.spark.")) and _OUT_OF_MEMORY.search(message))
        for kind, message in causes(error)
    )


def has_broken_a_class(error: BaseException) -> bool:
    """Whether memory ran out while a class was being set up. The JVM never tries that class again."""
    kinds = {kind for kind, _ in causes(error)}
    return "java.lang.NoClassDefFoundError" in kinds and is_out_of_memory(error)


def explain(error: Exception) -> LakewardError:
    if isinstance(error, LakewardError):
        return error
    if isinstance(error, OSError) and is_out_of_room(error):
        return errors.StorageFullError.of("the worker's temporary folder")
    chain = causes(error)
    for name, message in reversed(chain):
        if match := _BAD_VALUE.search(message):
            return errors.InvalidInputError(f"A value does not fit: {match[2][:300].rstrip('.')}.")
        if _NO_ROOM.search(message) and name.startswith("java."):
            return errors.StorageFullError.of("the tables' files or Spark's temporary folder")
        if EMPTY_PARTITION_RULE in message:
            return errors.InvalidInputError(
                "Delta would store empty text in a partition column as null: send null, or other text."
            )
        if OVER_QUOTA in message and name == f"{_ICEBERG}ForbiddenException":
            return errors.QuotaExceededError(message.partition("\n")[0].removeprefix("Forbidden: "))
    if is_out_of_memory(error):
        return errors.TooLargeError(
            "Spark ran out of memory: narrow the request, or raise LAKEWARD_SPARK_MEMORY."
        )
    for endings, kind, template in _MEANINGS:
        for name, message in reversed(chain):
            if name.endswith(endings):
                return kind(template.format(message.partition("\n")[0][:500]))
    return LakewardError("The job failed in Spark. The worker's log has the cause, under the job's id.")
