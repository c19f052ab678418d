"""Delivers events to webhooks, in rounds. Each webhook has a thread of its own, so a dead one holds up no other."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Thread
from typing import Any

import requests
import structlog
from sqlalchemy import Connection

from catalog_store.events.model import Attempt, Event, Webhook, backoff_ms, signed_headers
from catalog_store.events.store import events, webhooks
from catalog_store.events.stream import EventStream
from catalog_store.model import exact_json
from catalog_store.model.clock import now_ms, rfc3339
from catalog_store.model.errors import LakewardError
from catalog_store.model.records import PageRequest, new_id
from catalog_store.resources import Resources

# Later events wait in the log, so a dead endpoint costs no more than these.
MOST_PENDING = 1_000
_KEPT_ATTEMPTS = 10_000
_EVENTS_IN_A_ROUND = 16
_AT_ONCE = 8
_TIMEOUT_SECONDS = 15
# Longer than a round in which every request takes its whole time to connect, and again to be answered.
_HOLD_MS = 75_000
_LONGEST_PAUSE_MS = 60_000
# After so many rounds that delivered nothing, the endpoint is taken for dead, and tried with one event at a time.
_FAILURES_WHEN_DEAD = 3
_LONGEST_ERROR = 300


@dataclass(frozen=True, slots=True)
class _Round:
    webhook: Webhook
    holder: str
    # By position, how many attempts each event has had.
    attempts: Mapping[int, int]
    # An event whose tenant has been purged, or that is no longer selected, is not among them.
    events: Sequence[Event]


class Delivery:
    def __init__(self, resources: Resources, stream: EventStream) -> None:
        self._database = resources.database
        self._vault = resources.vault
        self._stream = stream
        self._threads: dict[str, Thread] = {}

    def tick(self, now: int) -> None:
        """Start a thread for each webhook that has work and none."""
        head = self._stream.advance()
        with self._database.read() as connection:
            names = webhooks.names_with_work(connection, head=head, now=now)
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        for name in set(names) - self._threads.keys():
            self._threads[name] = Thread(target=self._deliver_and_log, args=(name,), daemon=True)
            self._threads[name].start()

    def deliver(self, name: str) -> None:
        """Run rounds until nothing is due."""
        with requests.Session() as session, ThreadPoolExecutor(_AT_ONCE) as pool:
            # Or it would send what ~/.netrc holds for the host.
            session.auth = lambda request: request
            while (begun := self._begin(name)) is not None:
                futures = {
                    event.position: pool.submit(self._send, session, begun, event) for event in begun.events
                }
                self._end(begun, {position: future.result() for position, future in futures.items()})

    def trim_history(self, _now: int) -> None:
        with self._database.read() as connection:
            listed = webhooks.list_all(connection, PageRequest()).items
        for webhook in listed:
            with self._database.write() as connection:
                webhooks.trim_attempts(connection, webhook, keep=_KEPT_ATTEMPTS)

    def _deliver_and_log(self, name: str) -> None:
        try:
            self.deliver(name)
        except Exception as error:
            structlog.get_logger().warning("delivery failed", webhook=name, cause=str(error)[:2000])

    def _begin(self, name: str) -> _Round | None:
        with self._database.write() as connection:
            now = now_ms()
            webhook = webhooks.find(connection, name, lock=True)
            if webhook is None or webhook.due_at > now:
                return None
            has_moved = _take_new_events(connection, webhook)
            most = 1 if webhook.failures >= _FAILURES_WHEN_DEAD else _EVENTS_IN_A_ROUND
            due = webhooks.due_pending(connection, webhook, now=now, most=most)
            if not due and not has_moved:
                return None
            holder = new_id()
            webhooks.update(connection, webhook, holder=holder, due_at=now + _HOLD_MS)
            return _Round(webhook, holder, due, events.at_positions(connection, webhook.selection, list(due)))

    def _send(self, session: requests.Session, begun: _Round, event: Event) -> Attempt:
        # Standard Webhooks calls the time `timestamp`.
        body = exact_json.dumps({**event.as_json(), "timestamp": rfc3339(event.at)})
        at = now_ms()
        started = time.monotonic()
        status = None
        try:
            headers = signed_headers(self._secrets(begun.webhook), event.id, body, now=at)
            headers |= {"Content-Type": "application/json", "User-Agent": "Lakeward"}
            status = _post(session, begun.webhook.url, body, headers)
            error = _fault_in(status)
        except LakewardError as failure:
            error = failure.message
        except requests.Timeout:
            error = f"The endpoint did not answer in {_TIMEOUT_SECONDS} seconds."
        except Exception as failure:
            # It may quote the endpoint's bytes, and Postgres stores no NUL.
            cause = str(_innermost(failure)).encode("unicode_escape").decode()
            error = f"The endpoint could not be reached: {cause}"[:_LONGEST_ERROR]
        duration_ms = round((time.monotonic() - started) * 1000)
        return Attempt(
            event.id, event.type, at, begun.attempts[event.position] + 1, duration_ms, status, error
        )

    def _secrets(self, webhook: Webhook) -> list[str]:
        sealed = [webhook.sealed_secret]
        if webhook.sealed_old_secret and now_ms() < webhook.old_secret_until:
            sealed.append(webhook.sealed_old_secret)
        return [self._vault.unseal(one, "The webhook's secrets").decode() for one in sealed]

    def _end(self, begun: _Round, made: Mapping[int, Attempt]) -> None:
        failed = {position: attempt for position, attempt in made.items() if attempt.error}
        with self._database.write() as connection:
            webhook = webhooks.find(connection, begun.webhook.name, lock=True)
            if webhook is None or webhook.holder != begun.holder:
                # Whoever holds it now sends these again.
                return
            now = now_ms()
            webhooks.add_attempts(connection, webhook, made)
            webhooks.delete_pending(connection, webhook, [one for one in begun.attempts if one not in failed])
            is_delivering = len(failed) < len(made)
            if is_delivering and webhook.failures >= _FAILURES_WHEN_DEAD and not failed:
                # It is back, so what failed while it was away need not wait any longer.
                webhooks.update_pending(connection, webhook, None, due_at=0)
            for position, attempt in failed.items():
                due_at = now + backoff_ms(attempt.number)
                webhooks.update_pending(connection, webhook, position, attempts=attempt.number, due_at=due_at)
            is_failing = not is_delivering and _tells_against(webhook, list(made.values()))
            failures = 0 if is_delivering else webhook.failures + is_failing
            pause = backoff_ms(failures, _LONGEST_PAUSE_MS) if is_failing else 0
            error = next((attempt.error for attempt in failed.values()), None if made else webhook.error)
            webhooks.update(
                connection, webhook, holder=None, due_at=pause and now + pause, failures=failures, error=error
            )


def _tells_against(webhook: Webhook, failed: Sequence[Attempt]) -> bool:
    """An endpoint that refuses the same events again may well take others."""
    is_dead = webhook.failures >= _FAILURES_WHEN_DEAD
    return any(is_dead or attempt.number == 1 or attempt.status is None for attempt in failed)


def _take_new_events(connection: Connection, webhook: Webhook) -> bool:
    """Make them pending, as far as there is room. Return whether the webhook's position has moved."""
    room = MOST_PENDING - webhooks.count_pending(connection, webhook)
    head = events.head(connection)
    if room <= 0 or webhook.position >= head:
        return False
    found, position = events.read(
        connection, webhook.selection, after=webhook.position, until=head, most=room
    )
    webhooks.add_pending(connection, webhook, [event.position for event in found])
    webhooks.update(connection, webhook, position=position)
    return True


def _post(session: requests.Session, url: str, body: bytes, headers: Mapping[str, str]) -> int:
    """The answer's body is not read, since it may never end."""
    request = session.prepare_request(requests.Request("POST", url, data=body, headers=headers))
    options: Any = session.merge_environment_settings(url, {}, True, None, None)
    # Through the adapter, since the session would read a redirect's body even if it did not follow it.
    with session.get_adapter(url).send(request, timeout=_TIMEOUT_SECONDS, **options) as response:
        return response.status_code


def _fault_in(status: int) -> str | None:
    if status in range(200, 300):
        return None
    return f"The endpoint answered {status}" + (
        ", and redirects are not followed." if status in range(300, 400) else "."
    )


def _innermost(error: BaseException) -> BaseException:
    """The outer ones repeat the URL's path, which may be a secret."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return error
