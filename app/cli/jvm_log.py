"""Passes what the JVM prints through our log, so that a terminal shows it in the same form."""

import json
import os
import sys
from threading import Thread

import structlog

# What every start prints.
_BANNERS = ("WARNING: Using incubator modules", "Setting default log level", "To adjust logging level")


def relay_jvm_log() -> None:
    """Give child processes a pipe as their standard error, and log its lines. Call it before `configure_logs`."""
    inherited = sys.stderr.fileno()
    sys.stderr = os.fdopen(os.dup(inherited), "w", buffering=1, errors="backslashreplace")
    reading, writing = os.pipe()
    os.dup2(writing, inherited)
    os.close(writing)
    Thread(target=_relay, args=(reading,), daemon=True).start()


def _relay(descriptor: int) -> None:
    with os.fdopen(descriptor, errors="replace") as lines:
        for line in lines:
            if text := line.strip():
                _log(text)


def _log(line: str) -> None:
    log = structlog.get_logger().bind(logger="jvm")
    try:
        # engine/log4j2.properties gives the form, and lets only errors through.
        record = json.loads(line)
        log.error(record["event"], logger=record["logger"])
    except (ValueError, LookupError, TypeError):
        if line.startswith(_BANNERS):
            log.debug(line)
        else:
            log.warning(line)
