"""One JSON object a line, on standard error, from our code and from libraries alike."""

import json
import logging
import sys
from contextlib import suppress

import structlog


class _LossyLogger(structlog.WriteLogger):
    """Drops a line that cannot be written: a log on a full disk must not fail the work that it describes."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def configure_logs(level: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Tracebacks as text: the structured kind would carry local variables, and secrets with them.
        structlog.processors.format_exc_info,
    ]
    encoder = json.JSONEncoder(default=repr)
    renderer = structlog.processors.JSONRenderer(lambda event, **_: encoder.encode(event))
    logger = _LossyLogger(sys.stderr)
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    # Libraries stay at warnings: boto3 and py4j log keys and tokens below that.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
