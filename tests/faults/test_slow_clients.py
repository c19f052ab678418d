"""Under gunicorn, with eight threads: clients that stall are timed out, and none can keep the others waiting."""

import json
import select
import socket
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse

import pytest
import requests

from app.web.thread_shares import ANONYMOUS, ThreadShares
from catalog_store.model.errors import RateLimitedError
from tests.support.servers import Server
from tests.support.services import wait_for
from tests.support.tables import ID

pytestmark = pytest.mark.long

THREADS = 8
LARGE = {"Content-Length": 1_000_000}
SMALL = {"Content-Length": 1_000}
CHUNKED = {"Transfer-Encoding": "chunked"}
# Over a megabyte, and open to anyone.
BUNDLE = b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: test\r\n\r\n"


def serve(folder, seconds):
    environment = {"LAKEWARD_THREADS": str(THREADS), "LAKEWARD_CLIENT_TIMEOUT_SECONDS": str(seconds)}
    server = Server(folder, environment, ["--no-worker", "--workers", "1"])
    yield server
    server.stop()


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("impatient"), 1)


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    """No timeout ends here within a test, just as none does for a client that trickles."""
    yield from serve(tmp_path_factory.mktemp("patient"), 600)


def head(path, headers, token=None):
    headers = {"Host": "test", "Content-Type": "application/json", **headers}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return "\r\n".join([f"POST {path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]).encode()


@contextmanager
def sent(server, *beginnings):
    """Open a connection for each of these, send it, and neither send nor read any more."""
    with ExitStack() as stack:
        connections = []
        for beginning in beginnings:
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(20)
            connection.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
            connection.sendall(beginning)
            connections.append(connection)
        yield connections


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def answered(connections):
    return select.select(connections, [], [], 0)[0]


def assert_serves(server, other):
    assert requests.get(f"{server.url}/health", timeout=20).status_code == 200
    form = {"grant_type": "client_credentials", "client_id": other.client_id, "client_secret": other.token}
    assert requests.post(f"{server.url}/v1/oauth/tokens", form, timeout=20).status_code == 200
    other.new_table(ID).write([{"id": n} for n in range(20_000)], wait=0, expect=202)


@pytest.mark.parametrize("framing", [LARGE, SMALL, CHUNKED], ids=["large", "small", "chunked"])
def test_a_body_that_stops_gets_408_and_stores_nothing(impatient, framing):
    table = impatient.operator.new_tenant().new_table(ID)
    start = b'9\r\n{"id":1}\n\r\n' if framing is CHUNKED else b'{"id":1}\n'
    upload = head(f"{table.base}/rows", framing | {"Content-Type": "application/x-ndjson"}, table.token)
    others = [head(path, framing, table.token) for path in (f"{table.base}/query", table.v1.base)]
    anonymous = head("/v1/oauth/tokens", framing)

    with sent(impatient, anonymous + start, upload + start, *(one + start for one in others)) as connections:
        errors = [answer(connection)[1]["error"] for connection in connections]

    assert {(error["code"], error["type"]) for error in errors} == {(408, "RequestTimeoutException")}
    assert table.tenant.get("jobs")["items"] == []


def test_headers_that_stop_or_trickle_are_timed_out(impatient):
    start = b"GET /health HTTP/1.1\r\nHost: test\r\n"
    long = start + b"".join(b"X-%d: %s\r\n" % (n, b"x" * 8000) for n in range(10))
    with sent(impatient, b"", start, long, start + b"X-Slow: ") as (silent, stopped, stopped_late, trickling):
        wait_for(lambda: answered([trickling]) or not trickling.send(b"x"), "the trickle to be cut off")

        assert [answer(connection)[0] for connection in (stopped, stopped_late, trickling)] == [408] * 3
        assert silent.recv(1) == b""


def test_a_client_that_does_not_read_is_dropped(impatient):
    with sent(impatient, BUNDLE * 20) as [connection]:

        def is_reset():
            with suppress(ConnectionError):
                connection.send(b"\r\n")
                return False
            return True

        wait_for(is_reset, "the connection to be dropped", seconds=30)


def test_a_response_larger_than_the_buffers_arrives_whole(impatient):
    whole = requests.get(f"{impatient.url}/docs/swagger-ui-bundle.js", timeout=20).content
    with sent(impatient, BUNDLE * 4 + b"GET /health HTTP/1.0\r\n\r\n") as [connection]:
        assert connection.makefile("rb").read().count(whole) == 4


def test_an_upload_may_outlast_the_timeout_while_it_keeps_coming(impatient):
    table = impatient.operator.new_tenant().new_table(ID)
    upload = head(
        f"{table.base}/rows?wait=0", CHUNKED | {"Content-Type": "application/x-ndjson"}, table.token
    )
    with sent(impatient, upload, b"") as (connection, silent):
        # The silent connection is the clock.
        wait_for(lambda: connection.send(b'9\r\n{"id":1}\n\r\n') and answered([silent]), "the timeout")
        connection.sendall(b"0\r\n\r\n")

        assert answer(connection)[0] == 202


def test_one_tenants_stalled_uploads_hold_half_the_threads_at_most(patient):
    table = patient.operator.new_tenant().new_table(ID)
    other = patient.operator.new_tenant()
    with sent(patient, *[head(f"{table.base}/rows", LARGE, table.token) + b"["] * 12) as connections:
        wait_for(lambda: len(answered(connections)) >= 12 - THREADS // 2, "the refusals", seconds=20)

        for connection in answered(connections):
            status, body = answer(connection)
            assert (status, body["error"]["retryable"]) == (429, True)
        assert_serves(patient, other)
    wait_for(lambda: table.send("GET").ok, "the tenant's threads to be free again")


@pytest.mark.parametrize(
    ("beginning", "count"),
    [
        (b"", 5 * THREADS),
        (b"GET /health HTTP/1.1\r\nHost", 5 * THREADS),
        (head("/v1/oauth/tokens", SMALL), 2 * THREADS),
        (head("/v1/oauth/tokens", LARGE), 2 * THREADS),
        (head("/ui/session", CHUNKED | {"X-Lakeward-CSRF": "-"}), 2 * THREADS),
        (head("/api/v1/principals", LARGE, "wrong"), 2 * THREADS),
        (b"GET /health HTTP/1.0\r\n\r\n", 3 * THREADS),
        (BUNDLE * 20, 2 * THREADS),
    ],
    ids=[
        "silence",
        "headers",
        "small body",
        "large body",
        "chunks",
        "refused body",
        "no close",
        "no reading",
    ],
)
def test_callers_who_are_not_signed_in_cannot_keep_others_waiting(patient, beginning, count):
    other = patient.operator.new_tenant()
    with sent(patient, *[beginning] * count):
        assert_serves(patient, other)


def test_requests_that_are_sent_together_or_in_pieces_are_each_answered(patient):
    request = head("/api/v1/principals", {"Content-Length": 2}) + b"{}"
    with sent(patient, request + request[:-1]) as [connection]:
        assert answer(connection)[0] == 401
        connection.sendall(request[-1:])
        assert answer(connection)[0] == 401


def test_a_refusal_reaches_a_client_that_sends_all_of_a_large_body_first(patient):
    response = requests.post(f"{patient.url}/api/v1/principals", b" " * 30_000_000, timeout=60)
    assert response.status_code == 401


def test_one_tenant_with_sockets_requests_and_no_token_leaves_room_for_others():
    shares = ThreadShares(1024)

    def take_all(holder):
        taken = 0
        with suppress(RateLimitedError):
            while True:
                shares.acquire(holder)
                taken += 1
        return taken

    assert [take_all(holder) for holder in ("sockets", "requests", ANONYMOUS, "other")] == [512, 256, 64, 96]
    assert sum(take_all(f"tenant {n}") for n in range(100)) == 32
    shares.release("sockets")
    assert take_all("new") == 1


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_answer_says_whether_its_connection_will_close(patient, is_chunked):
    table = patient.operator.new_tenant().new_table(ID)
    rows = b"id\n" + b"1\n" * 100_000

    def connection_header(path):
        body = iter([rows]) if is_chunked else rows
        answer = table.send("POST", path, data=body, headers={"Content-Type": "text/csv"})
        return answer.status_code, answer.headers["Connection"]

    assert connection_header("rows?mode=none") == (400, "close")
    assert connection_header("rows?wait=0") == (202, "keep-alive")
