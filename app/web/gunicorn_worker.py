"""gunicorn's threaded worker, made safe from slow clients.

gunicorn gives a connection a thread from its first byte, waits on it without a timeout, and closes it in the
main loop, where it waits for the client again. Here a connection has a thread only once its request has
arrived, or the head of a large one, and it waits in the poller before that and while it closes.
"""

import re
import selectors
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

import orjson
from gunicorn.http.body import Body, ChunkedReader
from gunicorn.workers.gthread import STOP_KEEPALIVE_LINGER, TConn, ThreadWorker

from app.web.client_socket import ClientSocket, stalled_request
from app.web.errors import status_of
from app.web.thread_shares import ThreadShares
from catalog_store.model.errors import LakewardError

_BUFFERED_BYTES = 64 * 1024
_DISCARDED_BYTES = 1024 * 1024
# gunicorn drains at most 64 KiB of a body that the application has left, some of which it may have buffered.
_DRAINABLE_BYTES = 32 * 1024
# A connection that has waited this long gives way when there is no room for a new one.
_GRACE_SECONDS = 1
_LINGER_SECONDS = 0.002
_CONTENT_LENGTH = re.compile(rb"\ncontent-length:[ \t]*([0-9]{1,18})[ \t]*\r", re.IGNORECASE)
_EXPECT = re.compile(rb"\nexpect:", re.IGNORECASE)


class GuardedThreadWorker(ThreadWorker):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._shares = ThreadShares(self.cfg.threads)
        self._idle_seconds: float = self.app.settings.client_timeout_seconds

    def enqueue_req(self, conn: TConn) -> None:
        """Give the connection a thread if its request is here, and otherwise wait for that in the poller."""
        if not conn.initialized:
            conn.sock = ClientSocket(conn.sock, self._shares, self._idle_seconds)
            conn.init()
        if _receive(conn):
            super().enqueue_req(conn)
        else:
            self._park(conn, self._on_request_bytes)

    def handle(self, conn: TConn) -> Any:
        """Serve the requests that follow at once too: the way through the poller costs more than a table's load."""
        while (keeps_open := super().handle(conn)) is True and self.alive:
            if not conn.sock.is_readable_within(_LINGER_SECONDS) or not _receive(conn):
                break
        return keeps_open

    def handle_request(self, req: Any, conn: TConn) -> bool:
        if _has_much_left(req.body):
            # gunicorn would answer "keep-alive" and then close, and the client's next request would fail.
            asks_to_close = req.should_close
            req.should_close = lambda: asks_to_close() or _has_much_left(req.body)
        try:
            return super().handle_request(req, conn)
        finally:
            conn.sock.end_request()

    def handle_error(self, req: Any, client: ClientSocket, addr: Any, exc: BaseException) -> None:
        if req is None and isinstance(exc, LakewardError):
            # The client stalled in a head too long to be buffered.
            _refuse(client, exc)
        else:
            super().handle_error(req, client, addr, exc)

    def _keepalive_after(self, conn: TConn, keepalive: bool) -> bool:
        try:
            return super()._keepalive_after(conn, keepalive)
        except LakewardError:
            # The request has been answered, and the rest of its body is not worth waiting for.
            return False

    def finish_request(self, conn: TConn, fs: Future[Any]) -> None:
        if fs.cancelled() or fs.exception() or fs.result():
            super().finish_request(conn, fs)
            return
        try:
            conn.sock.shutdown(socket.SHUT_WR)
        except OSError:
            self._close(conn)
        else:
            conn.parser.unreader.take_buffered()
            # Closing with unread bytes would reset the connection, and the client might lose the response.
            self._park(conn, self._on_bytes_after_response)

    def murder_pending(self) -> None:
        """Close the connections that have waited too long, and the oldest idle ones if no more can be accepted."""
        now = time.monotonic()
        while self.pending_conns and self.pending_conns[0].timeout <= now:
            conn = self.pending_conns[0]
            if conn.parser.unreader.buf.getvalue():
                _refuse(conn.sock, stalled_request(self._idle_seconds))
            self._unpark(conn)
            self._close(conn)
        for idle, allowed in (
            (self.pending_conns, self._idle_seconds),
            (self.keepalived_conns, self.cfg.keepalive),
        ):
            while self.nr_conns >= self.worker_connections and idle:
                waited = allowed - (idle[0].timeout - now)
                if waited < _GRACE_SECONDS:
                    break
                conn = idle.popleft()
                self.poller.unregister(conn.sock)
                self._close(conn)

    def _cap_keepalive(self, deadline: float) -> None:
        super()._cap_keepalive(deadline)
        for conn in self.pending_conns:
            conn.timeout = min(conn.timeout, deadline)

    def _on_request_bytes(self, conn: TConn, _socket: ClientSocket) -> None:
        if _receive(conn):
            self._unpark(conn)
            super().enqueue_req(conn)

    def _on_bytes_after_response(self, conn: TConn, _socket: ClientSocket) -> None:
        if conn.sock.recv_nowait(_DISCARDED_BYTES) == b"":
            self._unpark(conn)
            self._close(conn)

    def _park(self, conn: TConn, on_readable: Any) -> None:
        """Wait in the poller. Bytes that arrive do not put the deadline back, so trickling gains nothing."""
        conn.timeout = time.monotonic() + (self._idle_seconds if self.alive else STOP_KEEPALIVE_LINGER)
        self.pending_conns.append(conn)
        self.poller.register(conn.sock, selectors.EVENT_READ, partial(on_readable, conn))

    def _unpark(self, conn: TConn) -> None:
        self.poller.unregister(conn.sock)
        self.pending_conns.remove(conn)

    def _close(self, conn: TConn) -> None:
        self.nr_conns -= 1
        conn.close()


def _has_much_left(body: Body) -> bool:
    """Return whether more of a request's body may be unread than gunicorn would drain."""
    if isinstance(body.reader, ChunkedReader):
        return body.reader.parser is not None
    return body.reader.length > _DRAINABLE_BYTES


def _receive(conn: TConn) -> bool:
    """Buffer what has arrived, and return whether it is time for a thread."""
    unreader = conn.parser.unreader
    arrived = conn.sock.recv_nowait(_BUFFERED_BYTES)
    buffered = unreader.take_buffered() + (arrived or b"")
    unreader.unread(buffered)
    return arrived == b"" or _is_ready(buffered)


def _is_ready(buffered: bytes) -> bool:
    """Whether these bytes hold a whole head, and the body if it is small. Only gunicorn's parser frames requests."""
    head_end = buffered.find(b"\r\n\r\n")
    if head_end < 0:
        return len(buffered) >= _BUFFERED_BYTES or b"\n\n" in buffered
    body_start = head_end + 4
    stated = _CONTENT_LENGTH.search(buffered, 0, body_start)
    length = int(stated[1]) if stated else 0
    if length > _BUFFERED_BYTES or _EXPECT.search(buffered, 0, body_start):
        return True
    return len(buffered) >= body_start + length


def _refuse(client: ClientSocket, error: LakewardError) -> None:
    """Answer a request that never reached the application, if that takes no waiting."""
    status = HTTPStatus(status_of(error))
    described = {"message": error.message, "type": error.type_name, "code": status.value, "retryable": True}
    body = orjson.dumps({"error": described})
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with suppress(OSError):
        client.setblocking(False)
        client.sendall(head.encode() + body)
