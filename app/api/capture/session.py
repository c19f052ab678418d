"""One socket's conversation in the DoLake protocol."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog

from app.api.capture import messages
from app.api.capture.messages import Message, reply
from app.api.capture.status import CaptureStatusSchema, flush_result
from app.api.capture.websocket import Oversized, WebSocket
from catalog_store.capture.model.events import Destination
from catalog_store.model import errors, exact_json
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import BufferFullError, InvalidSequenceError, LakewardError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES
from catalog_store.model.records import UNFINISHED, Job, new_id
from catalog_store.services import Catalog

Reply = dict[str, Any]
_IDLE_SECONDS = 1.0
_FLUSHING_SECONDS = 0.1
# A peer that has gone without a word would hold its thread for ever.
_PING_SECONDS = 30
_SILENT_SECONDS = 120
_MAX_AWAITED_FLUSHES = 16
_RETRY_MS = 1_000
_GOING_AWAY = 1001
_POLICY_VIOLATION = 1008
_STATUS = CaptureStatusSchema(only=("state", "buffer", "connectedSources"))
_REFUSALS = (errors.UnauthenticatedError, errors.ForbiddenError, errors.NoSuchTenantError)
# The first that an error is an instance of gives its reason, and whether to retry.
_REASONS: list[tuple[type[Exception] | tuple[type[Exception], ...], str, bool]] = [
    (BufferFullError, "buffer_full", True),
    (errors.RateLimitedError, "rate_limited", True),
    (InvalidSequenceError, "invalid_sequence", False),
    (errors.TooLargeError, "payload_too_large", False),
    (errors.InvalidInputError, "invalid_format", False),
    (Exception, "internal_error", True),
]


class SocketSession:
    def __init__(
        self, catalog: Catalog, socket: WebSocket, token: str, scope: Scope, destination: Destination
    ) -> None:
        self._catalog = catalog
        self._capture = catalog.capture
        self._socket = socket
        self._token = token
        self._tenant = scope.tenant
        self._destination = destination
        self._id = new_id()
        self._source: str | None = None
        self._shard: str | None = None
        self._flushes: list[tuple[Message, Scope, Job]] = []
        self._heard_at = self._pinged_at = time.monotonic()

    def identify(self, scope: Scope, source: str | None, shard: str | None) -> int | None:
        """Returns the source's highest batch number."""
        self._shard = shard
        if source is None:
            return None
        last_batch = self._capture.sources.connect(scope, self._id, source, shard).last_batch
        self._source = source
        return last_batch

    def run(self, is_stopping: Callable[[], bool]) -> None:
        while self._socket.is_open:
            for content in self._socket.receive(_FLUSHING_SECONDS if self._flushes else _IDLE_SECONDS):
                # What was sent just before a close is not acknowledged, so it is not accepted either.
                if self._socket.is_open:
                    self._answer(content, stopping=is_stopping())
            if self._socket.is_open:
                self._tend(stopping=is_stopping())

    def close(self) -> None:
        with suppress(LakewardError):
            self._capture.sources.disconnect(self._id)

    def _answer(self, content: bytes | Oversized, *, stopping: bool) -> None:
        message = None
        try:
            if isinstance(content, Oversized):
                raise errors.TooLargeError(f"A message holds at most {MAX_JSON_BODY_BYTES:,} bytes.")
            message = messages.read_message(content)
            stopped = (
                _nack(message, "shutting_down", "The server is stopping.", _RETRY_MS) if stopping else None
            )
            response = stopped or self._handle(message)
        except _REFUSALS as refusal:
            self._refuse(refusal)
            return
        except Exception as error:
            response = _nack_for(message, error)
        if response is not None:
            self._send(response)

    def _handle(self, message: Message) -> Reply | None:
        if message.type == "heartbeat":
            return reply("pong", message, serverTime=now_ms())
        scope = self._scope()
        if scope.caller.tenant_id is not None:
            self._catalog.rates.charge(scope.tenant)
        match message.type:
            case "cdc_batch":
                batch = messages.read_batch(message, self._source, self._shard)
                ack = self._capture.intake.accept(scope, batch, self._destination)
                if self._source is None:
                    self.identify(scope, batch.source, batch.shard)
                return messages.ack_body(ack, message)
            case "connect":
                source = message.source_do_id or self._source
                shard = messages.shard_of(message, self._shard)
                last_batch = self.identify(scope, source, shard)
                status = _STATUS.dump(self._capture.status(scope, with_sources=False))
                return reply("status", message, **status, lastReceivedSequence=last_batch)
            case "flush_request":
                if len(self._flushes) >= _MAX_AWAITED_FLUSHES:
                    raise errors.RateLimitedError(
                        "Wait for the flushes already asked for.", retry_after_ms=_RETRY_MS
                    )
                self._flushes.append((message, scope, self._capture.scheduler.request(scope)))
                return None
        raise errors.InvalidInputError("type must be cdc_batch, connect, heartbeat or flush_request.")

    def _scope(self) -> Scope:
        """Afresh for every message, so that a revocation holds at once here too."""
        scope = self._catalog.authentication.authenticate(self._token, self._tenant.name).scope()
        if scope.tenant.id != self._tenant.id:
            raise errors.NoSuchTenantError("The tenant has been dropped.")
        scope.require_somewhere(Permission.WRITE)
        return scope

    def _tend(self, *, stopping: bool) -> None:
        now = time.monotonic()
        if self._socket.heard:
            self._socket.heard = False
            self._heard_at = now
        if stopping or now - self._heard_at > _SILENT_SECONDS:
            self._socket.close(_GOING_AWAY, "shutting_down" if stopping else "No answer to a ping.")
            return
        try:
            if now - self._pinged_at > _PING_SECONDS:
                self._pinged_at = now
                self._socket.ping()
                self._scope()
            self._capture.sources.keep_alive()
            for awaited in list(self._flushes):
                self._report_flush(awaited)
        except _REFUSALS as refusal:
            self._refuse(refusal)
        except LakewardError as error:
            # The socket outlasts an outage of the database.
            structlog.get_logger().warning("socket not tended", reason=error.message)

    def _report_flush(self, awaited: tuple[Message, Scope, Job]) -> None:
        message, scope, job = awaited
        if (job := self._catalog.jobs.get(scope, job.id)).state not in UNFINISHED:
            self._flushes.remove(awaited)
            result = flush_result(scope, job) if job.result else {"success": False}
            self._send(reply("flush_response", message, result=result))

    def _refuse(self, refusal: LakewardError) -> None:
        """The protocol has no reason for a lack of rights. To connect again tells a client more."""
        self._socket.close(_POLICY_VIOLATION, refusal.message)

    def _send(self, response: Reply) -> None:
        self._socket.send(exact_json.dumps(response).decode())


def _nack_for(message: Message | None, error: Exception) -> Reply:
    reason, again = next((reason, again) for kind, reason, again in _REASONS if isinstance(error, kind))
    if not isinstance(error, LakewardError):
        structlog.get_logger().error("unexpected failure", exc_info=error)
        error = LakewardError("The server failed. Its log has the cause.")
    return _nack(
        message, reason, error.message, error.details.get("retry_after_ms", _RETRY_MS) if again else None
    )


def _nack(message: Message | None, reason: str, text: str, retry_ms: int | None) -> Reply:
    retry = {"shouldRetry": False} if retry_ms is None else {"shouldRetry": True, "retryDelayMs": retry_ms}
    number = message and message.sequence_number
    return reply("nack", message, sequenceNumber=number, reason=reason, errorMessage=text, **retry)
