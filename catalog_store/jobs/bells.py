"""Tells this machine's other processes at once what they would learn by polling the database.

Nothing depends on a bell. It uses Linux's abstract sockets, which leave no file behind, and is silent elsewhere.
"""

import hashlib
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock, Thread

# Any further process polls.
_MOST_LISTENERS = 16
_LONGEST_MESSAGE = 64
_TRUSTED_SECONDS = 10.0


class Bell:
    def __init__(self, name: str) -> None:
        places = range(_MOST_LISTENERS if sys.platform == "linux" else 0)
        self._addresses = [f"\0{name}-{place}" for place in places]
        self._lock = Lock()
        self._is_listening = False
        self._socket: socket.socket | None = None
        self._heard = float("-inf")

    @property
    def is_heard(self) -> bool:
        """Whether it has rung lately, so that polling can be slow."""
        return time.monotonic() - self._heard < _TRUSTED_SECONDS

    def ring(self, job_id: str) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            for address in self._addresses:
                with suppress(OSError):
                    sender.sendto(job_id.encode(), socket.MSG_DONTWAIT, address)

    def listen(self, hear: Callable[[str], None]) -> None:
        """Only a process's first call counts."""
        with self._lock, suppress(OSError):
            if not self._is_listening:
                self._is_listening = True
                self._socket = self._bound()
                Thread(target=self._receive, args=(self._socket, hear), daemon=True).start()

    def close(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _bound(self) -> socket.socket:
        receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        for address in self._addresses:
            with suppress(OSError):
                receiver.bind(address)
                return receiver
        receiver.close()
        raise OSError("No address is free.")

    def _receive(self, receiver: socket.socket, hear: Callable[[str], None]) -> None:
        with receiver:
            while message := receiver.recv(_LONGEST_MESSAGE):
                self._heard = time.monotonic()
                hear(message.decode(errors="replace"))


@dataclass(frozen=True, slots=True)
class Bells:
    """Both ring only for queries, whose callers wait."""

    queued: Bell
    ended: Bell

    @classmethod
    def of_database(cls, url: str) -> "Bells":
        """Anyone on the machine can list their names, so the URL must not have its password."""
        name = f"lakeward-{hashlib.sha256(url.encode()).hexdigest()[:16]}"
        return cls(Bell(f"{name}-queued"), Bell(f"{name}-ended"))

    def close(self) -> None:
        self.queued.close()
        self.ended.close()
