"""Keeps child processes running, and stops them with all that they started."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Thread

import structlog

_STOP_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 30
# A child that ran this long was healthy, so it is restarted at once.
_STEADY_SECONDS = 20


class Child:
    def __init__(self, module: str, arguments: Sequence[str] = (), *, sockets: Sequence[int] = ()) -> None:
        self._name = module
        self._sockets = sockets
        # -P keeps the working directory off the import path.
        self._command = [sys.executable, "-P", "-m", module, *arguments]
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._not_before = self._pause = 0.0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process is not None and self._process.poll() is not None:
            structlog.get_logger().warning(
                "process ended, and will be restarted", process=self._name, status=self._process.returncode
            )
            self.stop()
            self._pause = (
                0
                if now - self._started > _STEADY_SECONDS
                else min(self._pause * 2 + 0.5, _LONGEST_PAUSE_SECONDS)
            )
            self._not_before = now + self._pause
        if self._process is None and now >= self._not_before:
            # A session of its own, so that Ctrl-C reaches only us, and one signal reaches its whole family.
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, pass_fds=self._sockets, start_new_session=True
            )
            self._started = now

    def has_ended(self) -> bool:
        return self._process is None or self._process.poll() is not None

    def stop(self) -> None:
        if (process := self._process) is None:
            return
        self._process = None
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # From a thread: the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop


def supervise(children: Sequence[Child], stop: Event) -> None:
    """Until `stop` is set. The children are stopped last to first."""
    try:
        while not stop.is_set():
            for child in children:
                child.keep_running()
            stop.wait(0.2)
    finally:
        for child in reversed(children):
            child.stop()


def when_orphaned(action: Callable[[], None]) -> None:
    """In a child: its standard input closes when the supervisor ends, even by SIGKILL."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        action()

    Thread(target=watch, daemon=True).start()
