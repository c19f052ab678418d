"""Two small tenants of generated orders, made through the public API."""

import random
import shlex
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urljoin

import requests

from catalog_store.logs import DEMO_REQUEST_ID

_TABLE = {
    "name": "orders",
    "columns": [
        {"name": "id", "type": "int64", "nullable": False},
        {"name": "placed_at", "type": "timestamptz", "nullable": False},
        {"name": "country", "type": "string"},
        {"name": "product", "type": "string"},
        {"name": "amount", "type": "decimal(10,2)"},
    ],
    "partition_by": ["month(placed_at)"],
    "primary_key": ["id"],
}
_MARK = {"demo": "true"}
_PRICES = {"anvil": 12_900, "rope": 1_450, "magnet": 3_299, "rocket": 49_900}
_FIRST_QUERY = (
    '{"filter": {"placed_at": {"$gte": "2026-06-01"}}, "group_by": ["product"],\n'
    '       "aggregate": {"revenue": {"$sum": "amount"}}, "sort": ["-revenue"]}'
)


class NameTakenError(Exception):
    """The demo would write into a real tenant."""


def seed(url: str, token: str) -> None:
    """Safe to run again after an interruption."""
    with requests.Session() as session:
        session.headers["Authorization"] = f"Bearer {token}"
        session.headers["X-Request-Id"] = DEMO_REQUEST_ID
        session.trust_env = False

        def call(method: str, path: str, body: object) -> None:
            response = session.request(method, f"{url}/api/v1/tenants/{path}", json=body, timeout=120)
            while response.status_code == 202:
                response = session.get(urljoin(url, response.headers["Location"]), timeout=120)
            if response.status_code != 409:
                response.raise_for_status()

        for tenant, size in (("acme", 600), ("globex", 200)):
            found = session.get(f"{url}/api/v1/tenants/{tenant}", timeout=120)
            if found.status_code != 404 and found.json().get("properties") != _MARK:
                raise NameTakenError(f"the tenant {tenant} exists, and is not the demo's.")
            call("PUT", tenant, {"properties": _MARK})
            call("POST", f"{tenant}/namespaces", {"name": "sales"})
            call("POST", f"{tenant}/namespaces/sales/tables", _TABLE)
            rows = _orders(tenant, size)
            half = size // 2
            # Two snapshots, so that there is a past to query. Neither adds a row twice.
            call(
                "POST", f"{tenant}/namespaces/sales/tables/orders/rows?expected_snapshot_id=none", rows[:half]
            )
            call("POST", f"{tenant}/namespaces/sales/tables/orders/rows?mode=upsert", rows[half:])


def _orders(tenant: str, count: int) -> list[dict[str, Any]]:
    chance = random.Random(tenant)
    start = datetime(2026, 1, 1, tzinfo=UTC)
    orders = []
    for number in range(count):
        product = chance.choice(list(_PRICES))
        cents = _PRICES[product] * chance.randint(1, 4)
        orders.append(
            {
                "id": number + 1,
                "placed_at": (start + timedelta(minutes=number * 181 * 24 * 60 // count)).isoformat(),
                "country": chance.choice(["DE", "FR", "JP", "US"]),
                "product": product,
                "amount": f"{cents // 100}.{cents % 100:02d}",
            }
        )
    return orders


def greeting(url: str, token: str) -> str:
    return f"""
The demo is ready. The operator's token, and a first request:

export LAKEWARD_TOKEN={shlex.quote(token)}
curl {url}/api/v1/tenants/acme/namespaces/sales/tables/orders/query \\
  -H "Authorization: Bearer $LAKEWARD_TOKEN" \\
  -d '{_FIRST_QUERY}'
"""
