"""The log on standard error, from our code and from libraries alike.

It is one JSON object a line, or plain text if it goes to a terminal.
"""

import json
import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor

# The demo sends its requests under this id.
DEMO_REQUEST_ID = "demo"

_CONSOLE = structlog.dev.ConsoleRenderer(colors=False, sort_keys=False, pad_event_to=0, pad_level=False)


class _LossyLogger(structlog.WriteLogger):
    """Drops a line that cannot be written: a log on a full disk must not fail the work that it describes."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def configure_logs(level: str) -> None:
    for_people = sys.stderr.isatty()
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="%H:%M:%S" if for_people else "iso", utc=not for_people),
        # Tracebacks as text: the structured kind would carry local variables, and secrets with them.
        structlog.processors.format_exc_info,
    ]
    encoder = json.JSONEncoder(default=repr)
    as_json = structlog.processors.JSONRenderer(lambda event, **_: encoder.encode(event))
    renderer: Processor = _as_text if for_people else as_json
    filters: list[Processor] = [_drop_routine_details] if for_people and level != "debug" else []
    logger = _LossyLogger(sys.stderr)
    structlog.configure(
        processors=[*shared, *filters, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    # Libraries stay at warnings: boto3 and py4j log keys and tokens below that.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _drop_routine_details(_logger: object, _method: str, event: EventDict) -> EventDict:
    """Leave out the worker's and the demo's calls to the API, and the ids of what went well."""
    if event["level"] != "info" or event.get("status", 0) >= 500:
        return event
    is_demos = event.get("request_id") == DEMO_REQUEST_ID and event.get("caller") == "operator"
    if event["event"] == "request" and ("job_id" in event or is_demos):
        raise structlog.DropEvent
    return {key: value for key, value in event.items() if value is not None and not key.endswith("_id")}


def _as_text(logger: object, method: str, event: EventDict) -> str:
    """Render an event as one line, with any traceback indented below it."""
    traceback = event.pop("exception", None)
    lines = [_CONSOLE(logger, method, event)]
    if traceback:
        lines += [f"    {line}" for line in traceback.split("\n")]
    return "\n".join(map(_escaped, lines))


def _escaped(line: str) -> str:
    """Escape control characters, with which a path or a name could rewrite the terminal."""
    if line.isprintable():
        return line
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
