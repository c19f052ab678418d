"""One JSON object a line, on standard error, from our code and from libraries alike."""

import json
import logging
import sys

import structlog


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
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    # Libraries stay at warnings: boto3 and py4j log keys and tokens below that.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
