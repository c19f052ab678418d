"""Ten thousand tenants from one template: making them, rolling a column out, and what they cost a request."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.report import duration, heading, row, timed
from tests.support.client import Client
from tests.support.servers import Server

_TEMPLATE = "/api/v1/templates/saas"
_TABLES = ("customers", "orders", "invoices", "products", "events")
_COLUMNS = {"id": "int64", "name": "string", "amount": "decimal(12,2)", "updated_at": "timestamptz"}
_FEW = 10
_CLIENTS = 2
_SAMPLES = 500


def _content(columns: dict[str, str]) -> dict[str, Any]:
    listed = [{"name": name, "type": kind} for name, kind in columns.items()]
    tables = [{"name": name, "columns": listed, "primary_key": ["id"]} for name in _TABLES]
    return {"namespaces": [{"name": "app", "tables": tables}]}


def _name(number: int) -> str:
    return f"tenant-{number:06}"


def _provision(server: Server, tenants: int) -> None:
    def every_other(first: int) -> None:
        client = Client(server.url, server.operator.token)
        for number in range(first, tenants, _CLIENTS):
            client.put(f"/api/v1/tenants/{_name(number)}", {"template": "saas"}, expect=201)

    with ThreadPoolExecutor(_CLIENTS) as pool:
        list(pool.map(every_other, range(_CLIENTS)))


def _commit(client: Client) -> float:
    """The seconds that one of a tenant's own commits takes."""
    time.sleep(0.2)
    change = {"properties": {"note": str(time.time())}}
    return timed(partial(client.patch, f"/api/v1/tenants/{_name(0)}/namespaces/app/tables/orders", change))[0]


def _roll_out(client: Client, tenants: int) -> list[float]:
    """Also times a tenant's commits meanwhile."""
    job = "/api/v1/jobs/" + client.post(f"{_TEMPLATE}/rollout?wait=0", {}, expect=202)["id"]
    commits: list[float] = []
    while not commits or client.get(job)["finished_at"] is None:
        commits.append(_commit(client))
    result = client.get(f"{job}/result")
    assert result["counts"] == {"updated": tenants, "unchanged": 0, "skipped": 0, "failed": 0}, result[
        "counts"
    ]
    assert all(len(item["changes"]) == len(_TABLES) for item in result["items"])
    return commits


def _populate(server: Server, tenants: int) -> tuple[float, float, list[float]]:
    """The seconds that provisioning took, the rollout, and each commit during it."""
    server.wait_for_worker()
    server.operator.put(_TEMPLATE, _content(_COLUMNS))
    provisioning, _ = timed(partial(_provision, server, tenants))
    server.operator.put(_TEMPLATE, _content({**_COLUMNS, "region": "string"}))
    return provisioning, *timed(partial(_roll_out, server.operator, tenants))


def _load(client: Client, number: int) -> None:
    table = client.get(f"/v1/{_name(number)}/namespaces/app/tables/{_TABLES[number % len(_TABLES)]}")
    assert table["metadata"]["schemas"][-1]["fields"][-1]["name"] == "region"


def _list_tables(client: Client, number: int) -> None:
    assert len(client.get(f"/api/v1/tenants/{_name(number)}/namespaces/app/tables")["items"]) == len(_TABLES)


def _list_tenants(client: Client, _number: int) -> None:
    page = client.get(f"/api/v1/tenants?page_size={_FEW}")["items"]
    assert [tenant["usage"]["tables"] for tenant in page] == [len(_TABLES)] * _FEW


def _medians(
    request: Callable[[Client, int], None], sites: Sequence[tuple[Server, Sequence[int]]]
) -> list[float]:
    """The servers take turns, so that whatever else the machine does falls on both."""
    choose = random.Random(1).choice
    rounds = [
        [timed(partial(request, server.operator, choose(numbers)))[0] for server, numbers in sites]
        for _ in range(_SAMPLES)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run(folder: Path, tenants: int = 10_000) -> None:
    with ExitStack() as stack:
        servers: list[Server] = []
        for count in (_FEW, tenants):
            (home := folder / f"site-{len(servers)}").mkdir()
            server = Server(home, {"LAKEWARD_LOG_LEVEL": "warning"}, ["--workers", str(_CLIENTS)])
            stack.callback(server.stop)
            servers.append(server)
            provisioning, rollout, commits = _populate(server, count)
        heading(f"{tenants:,} tenants of {len(_TABLES)} tables", "in all", "for each tenant")
        for step, seconds in (("provision", provisioning), ("roll a column out", rollout)):
            row(step, duration(seconds), duration(seconds / tenants))
        print()
        heading("a tenant's own commit", "median", "slowest")
        idle = [_commit(server.operator) for _ in range(20)]
        for when, times in (("during the rollout", commits), ("after it", idle)):
            row(when, duration(statistics.median(times)), duration(max(times)))
        print()
        heading("median request", f"{_FEW} tenants", f"{tenants:,} tenants", "ratio (target 1.5)")
        few = range(_FEW)
        some = random.Random(2).sample(range(tenants), _FEW)
        for title, request, numbers in (
            (f"load a table, of {_FEW} tenants in use", _load, some),
            ("load a table, of any tenant", _load, range(tenants)),
            ("list a tenant's tables", _list_tables, range(tenants)),
            (f"list a page of {_FEW} tenants with their usage", _list_tenants, few),
        ):
            small, large = _medians(request, [(servers[0], few), (servers[1], numbers)])
            row(title, duration(small), duration(large), f"{large / small:.2f}")
