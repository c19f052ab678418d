"""What `lakeward serve` shows on a terminal. tests/api/test_operations.py has the JSON log."""

import io
import re
import socket
import sys
from contextlib import redirect_stderr

import pytest
import requests

from app.cli import demo
from catalog_store.logs import DEMO_REQUEST_ID, configure_logs
from catalog_store.model.records import Lane
from tests.cli.commands import Terminal
from tests.support.client import Client
from tests.support.servers import LAKEWARD
from tests.support.services import free_port
from tests.support.tables import ID

TIME = re.compile(r"^\d\d:\d\d:\d\d ", re.MULTILINE)


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def screen():
    with redirect_stderr(Screen()) as shown:
        configure_logs("info")
    yield shown
    configure_logs("warning")


def test_serve_logs_plain_lines_and_no_control_character_of_a_caller(tmp_path):
    port = free_port()
    command = [
        LAKEWARD,
        "serve",
        "--no-worker",
        "--workers",
        "1",
        "--port",
        str(port),
        "--data-dir",
        tmp_path,
    ]
    terminal = Terminal(command, {"LAKEWARD_ADMIN_TOKEN": ""})
    try:
        terminal.read_until("admin-token")
        requests.get(f"http://127.0.0.1:{port}/a%1B%5B2J%0Ab%C2%9B", timeout=60)
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
            connection.recv(1)
    finally:
        terminal.process.terminate()
        lines = terminal.finish().split("\r\n")
    assert all(line.isprintable() for line in lines)
    request, from_gunicorn = (TIME.sub("", line) for line in lines[2:-1])
    assert request.startswith("[info] request method=GET path=/a")
    assert from_gunicorn.startswith("[warning] Invalid request")


def test_the_workers_own_calls_are_left_out(new_api, screen):
    api = new_api()
    table = api.operator.new_tenant().new_table(ID)
    table.post("rows?wait=0", [{"id": 1}], expect=202)
    token = api.catalog.job_queue.claim(Lane.WRITE).token
    Client(api.url, token, table.tenant.v1.base).get("namespaces/db/tables/absent", expect=404)
    assert "/rows status=202" in screen.getvalue().splitlines()[-1]


def test_the_demos_calls_are_left_out_but_nobody_elses_with_its_id(new_api, screen):
    api = new_api()
    api.operator.send("PUT", "/api/v1/tenants/acme", json={})
    with pytest.raises(demo.NameTakenError):
        demo.seed(api.url, api.operator.token)
    Client(api.url, None).get("/api/v1/me", headers={"X-Request-Id": DEMO_REQUEST_ID}, expect=401)
    assert re.findall(r"method=(\w+) path=(\S+)", screen.getvalue()) == [
        ("PUT", "/api/v1/tenants/acme"),
        ("GET", "/api/v1/me"),
    ]


def test_a_failure_keeps_its_request_id_and_its_traceback_cannot_forge_a_line(local_api, screen, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("\x1b[2J\n00:00:00 [info] forged")

    monkeypatch.setattr(local_api.catalog.tenants, "list", fail)
    local_api.operator.get("/api/v1/tenants", headers={"X-Request-Id": "r1"}, expect=500)
    shown = screen.getvalue()
    assert "[error] unexpected failure request_id=r1\n    Traceback" in shown
    assert "    RuntimeError: \\x1b[2J\n    00:00:00 [info] forged\n" in shown


def test_what_a_jvm_prints_is_shown_in_the_same_form_without_its_banners():
    printed = (
        "WARNING: Using incubator modules: jdk.incubator.vector\n"
        '{"event": "lost \\u001b[2J", "logger": "org.apache.Executor", "level": "error"}\n'
        "Exception in thread \x07"
    )
    worker = f"""
import subprocess, time
from app.cli.jvm_log import relay_jvm_log
from catalog_store.logs import configure_logs
relay_jvm_log()
configure_logs("info")
subprocess.run(["sh", "-c", 'printf "%s\\\\n" "$0" >&2', {printed!r}])
time.sleep(60)
"""
    terminal = Terminal([sys.executable, "-c", worker], {})
    terminal.read_until("in thread")
    terminal.process.terminate()
    assert TIME.sub("", terminal.finish()).splitlines() == [
        "[error] lost \\x1b[2J [org.apache.Executor]",
        "[warning] Exception in thread \\x07 [jvm]",
    ]
