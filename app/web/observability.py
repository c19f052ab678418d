"""A request id, a log line and metrics for every request."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import structlog
from flask import Flask, Response, request
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from app.web.calls import REQUEST_ID_HEADER, Call
from app.web.context import current_call
from catalog_store.core import Core
from catalog_store.model.errors import UnavailableError
from catalog_store.model.records import UNFINISHED, Lane
from catalog_store.storage.disk_space import is_full

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_REQUESTS = Counter("lakeward_http_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "lakeward_http_request_seconds",
    "Time until a response began.",
    ["method", "route"],
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30, 120),
)


def observe_requests(app: Flask) -> None:
    app.before_request(_begin)
    app.after_request(_finish)
    app.teardown_request(lambda _error: current_call().end())


def _begin() -> None:
    call = current_call()
    if request.url_rule:
        call.route = str(request.url_rule)
        call.is_socket = request.url_rule.websocket


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    # A new series takes room in a mapped file, and on a full disk writing to that would kill the process.
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder and is_full(Path(folder)):
        raise OSError(errno.ENOSPC, "No room for a new series of metrics.")
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)


def _finish(response: Response) -> Response:
    for name, value in finish_call(current_call(), response.status_code):
        response.headers.setdefault(name, value)
    return response


def finish_call(call: Call, status: int) -> list[tuple[str, str]]:
    """Count and log a request, and return the headers that every response has."""
    seconds = time.perf_counter() - call.started
    method = call.method if call.method in _METHODS else "other"
    # The request has had its effect, so a metric must not change its answer.
    with suppress(OSError):
        # The route and not the path, so that the number of series stays bounded.
        answered, times = _series(method, call.route, status)
        answered.inc()
        times.observe(seconds)
    caller = call.caller
    # The worker calls with its job's token.
    job = {"job_id": caller.lease.job_id} if caller and caller.lease else {}
    # No query string, header or body: any of them may hold a secret or a tenant's data.
    structlog.get_logger().info(
        "request",
        method=method,
        path=call.path[:500],
        status=status,
        ms=round(seconds * 1000, 1),
        caller=caller.name if caller else None,
        **job,
    )
    return [
        (REQUEST_ID_HEADER, call.request_id),
        ("X-Content-Type-Options", "nosniff"),
        ("Cache-Control", "no-store"),
    ]


class _StoredCollector(Collector):
    """Read from the database, so that every server reports the same, wherever the workers run."""

    def __init__(self, core: Core) -> None:
        self._health = core.health
        self._hooks = core.resources.hooks

    def collect(self) -> Iterator[Metric]:
        try:
            workers, counts = self._health.workers(), self._health.unfinished_jobs()
            readings = [gauge for read in self._hooks.gauges for gauge in read()]
            histograms = [read() for read in self._hooks.histograms]
        except UnavailableError:
            return
        yield GaugeMetricFamily("lakeward_workers", "Spark workers that are alive.", value=workers)
        jobs = GaugeMetricFamily("lakeward_jobs", "Unfinished jobs.", labels=["lane", "state"])
        for lane in Lane:
            for state in UNFINISHED:
                jobs.add_metric([lane, state], counts.get((lane, state), 0))
        yield jobs
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for gauge in readings:
            if gauge.name not in families:
                family = CounterMetricFamily if gauge.only_grows else GaugeMetricFamily
                families[gauge.name] = family(gauge.name, gauge.description, labels=list(gauge.labels))
            families[gauge.name].add_metric(list(gauge.labels.values()), gauge.value)
        yield from families.values()
        for histogram in histograms:
            buckets = [(str(bound), count) for bound, count in histogram.buckets.items()]
            buckets.append(("+Inf", histogram.count))
            yield HistogramMetricFamily(histogram.name, histogram.description, buckets, histogram.total)


def render_metrics(core: Core) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StoredCollector(core))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        # Each gunicorn worker counts in a file of its own there, and this adds them up.
        multiprocess.MultiProcessCollector(registry)
    else:
        registry.register(REGISTRY)
    return generate_latest(registry)
