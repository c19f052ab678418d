"""A WebSocket on the request's own thread. It reads only when asked, so a fast sender waits on TCP, not in memory."""

import selectors
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import RemoteProtocolError

from catalog_store.model.errors import InvalidInputError

_READ_BYTES = 256 * 1024
_SEND_SECONDS = 30


class Oversized:
    """In place of a message that was past the limit, and was thrown away as it came."""


class WebSocket:
    def __init__(
        self, stream: socket.socket, path: str, headers: Iterable[tuple[str, str]], limit: int
    ) -> None:
        self._stream = stream
        self._limit = limit
        self._protocol = WSConnection(ConnectionType.SERVER)
        self._pieces: list[bytes] = []
        self._size = 0
        try:
            encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            self._protocol.initiate_upgrade_connection(encoded, path)
        except (RemoteProtocolError, ValueError) as error:
            raise InvalidInputError(f"This is not a valid WebSocket handshake: {error}.") from None
        next(self._protocol.events())
        self._selector = selectors.PollSelector()
        self._selector.register(stream, selectors.EVENT_READ)
        # Whether anything has come since this was last cleared.
        self.heard = False

    @property
    def is_open(self) -> bool:
        return self._protocol.state is ConnectionState.OPEN

    def accept(self) -> None:
        self._stream.settimeout(_SEND_SECONDS)
        self._stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._send(events.AcceptConnection())

    def receive(self, seconds: float) -> Iterator[bytes | Oversized]:
        """The messages that one read completes, if anything comes in time."""
        if not self._selector.select(seconds):
            return
        self._protocol.receive_data(self._stream.recv(_READ_BYTES) or None)
        self.heard = True
        for event in self._protocol.events():
            if isinstance(event, events.Message):
                yield from self._assemble(event)
            elif (isinstance(event, events.Ping) and self.is_open) or (
                isinstance(event, events.CloseConnection)
                and self._protocol.state is not ConnectionState.CLOSED
            ):
                self._send(event.response())

    def send(self, text: str) -> None:
        self._send(events.TextMessage(text))

    def ping(self) -> None:
        self._send(events.Ping())

    def close(self, code: int, reason: str) -> None:
        self._send(events.CloseConnection(code, reason))

    def hang_up(self) -> None:
        """The HTTP server then finds that it cannot write a response, and lets the connection go."""
        self._selector.close()
        with suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)

    def _assemble(self, event: events.Message[Any]) -> Iterator[bytes | Oversized]:
        piece = event.data.encode() if isinstance(event.data, str) else event.data
        self._size += len(piece)
        self._pieces.append(piece)
        if self._size > self._limit:
            self._pieces.clear()
        if event.message_finished:
            whole = Oversized() if self._size > self._limit else b"".join(self._pieces)
            self._pieces = []
            self._size = 0
            yield whole

    def _send(self, event: events.Event) -> None:
        self._stream.sendall(self._protocol.send(event))
