"""A client's connection, on which no thread waits for ever, or beyond its caller's share of the threads."""

import errno
import select
import socket
from contextlib import suppress
from typing import Any

from app.web.thread_shares import ANONYMOUS, ThreadShares
from catalog_store.model.errors import RateLimitedError, RequestTimeoutError


def stalled_request(seconds: float) -> RequestTimeoutError:
    return RequestTimeoutError(
        f"The rest of the request did not come in {seconds:g} seconds, so nothing was done."
    )


class ClientSocket(socket.socket):
    """Until a request is charged to its caller, it takes an anonymous share, and only while it has to wait."""

    def __init__(self, accepted: socket.socket, shares: ThreadShares, idle_seconds: float) -> None:
        super().__init__(accepted.family, accepted.type, accepted.proto, accepted.detach())
        self._shares = shares
        self._idle_seconds = idle_seconds
        self._holder: str | None = None
        self._holds_head = False
        self._head = b""

    def charge_to(self, holder: str) -> None:
        """Count the request's thread as this holder's until `end_request`, or raise `RateLimitedError`."""
        self._shares.acquire(holder)
        self._holder = holder

    def end_request(self) -> None:
        if self._holder is not None:
            self._shares.release(self._holder)
            self._holder = None

    def is_readable_within(self, seconds: float) -> bool:
        return self._poll(select.POLLIN, seconds)

    def join_head_and_body(self) -> None:
        """Keep the response's head back until its body, which must follow at once, so that one packet takes both."""
        self._holds_head = True

    def setblocking(self, flag: bool, /) -> None:
        # gunicorn asks with every request, and each system call hands the interpreter to another thread.
        if self.gettimeout() != (None if flag else 0):
            super().setblocking(flag)

    def recv_nowait(self, size: int) -> bytes | None:
        """Return what has arrived: None if nothing has, and no bytes once the client has gone."""
        try:
            return super().recv(size, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if not self._poll(select.POLLIN, 0) and not self._wait(select.POLLIN):
            raise stalled_request(self._idle_seconds)
        return super().recv(size, flags)

    def send(self, data: Any, flags: int = 0, /) -> int:
        with suppress(BlockingIOError):
            return super().send(data, flags | socket.MSG_DONTWAIT)
        with suppress(BlockingIOError, RateLimitedError):
            # Try even after a timeout: the system wakes a sender only once much of its buffer is free.
            self._wait(select.POLLOUT)
            return super().send(data, flags | socket.MSG_DONTWAIT)
        raise ConnectionResetError(errno.ECONNRESET, "The client does not read the response.")

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        """Send everything, however long that takes while the client goes on reading."""
        if self._holds_head:
            self._holds_head = False
            self._head = data
            return
        rest = memoryview(self._head + data if self._head else data)
        self._head = b""
        while rest:
            rest = rest[self.send(rest, flags) :]

    def _wait(self, event: int) -> bool:
        timeout = self.gettimeout()
        seconds = self._idle_seconds if timeout is None else min(timeout, self._idle_seconds)
        if self._holder is not None:
            return self._poll(event, seconds)
        self._shares.acquire(ANONYMOUS)
        try:
            return self._poll(event, seconds)
        finally:
            self._shares.release(ANONYMOUS)

    def _poll(self, event: int, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self, event)
        return bool(poller.poll(seconds * 1000))
