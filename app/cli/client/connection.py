"""The HTTP API as the commands call it."""

import math
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import click
import requests
from requests.adapters import HTTPAdapter, Retry

from app.cli.client import output
from catalog_store.model import exact_json, limits

_CONNECT_SECONDS = 10
# How long each request waits for a job, and so how often its progress is drawn.
_WAIT = {"wait": 1}
_DOUBT = "If the request arrived, it may have been applied: check before you send it again."


class RefusalError(click.ClickException):
    """The server's own error. With --json it is printed whole, for a script to read."""

    def __init__(self, error: Mapping[str, Any]) -> None:
        field = (
            f" ({error['field']})" if error.get("field") and error["field"] not in error["message"] else ""
        )
        super().__init__(output.printable(error["message"] + field))
        self.error = error
        self.status = error["code"]


class NoAnswerError(click.ClickException):
    """The request may have arrived or not."""


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self.token = token
        self._session = requests.Session()
        # The environment may name a proxy, which would be sent a local server's token.
        self._session.trust_env = not (is_local(url) and url.startswith("http:"))
        # Given so, and not as a header, it is not replaced by what ~/.netrc holds for the host.
        self._session.auth = self._authorize
        # Any write may be sent again, since each carries an Idempotency-Key.
        retry = Retry(
            total=5,
            connect=2,
            allowed_methods=None,
            status_forcelist=(429, 502, 503, 504),
            backoff_factor=0.25,
            raise_on_status=False,
        )
        self._session.mount(self.url, HTTPAdapter(max_retries=retry))

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        return parsed(self.send(method, path, body=body, query=query))

    def find(self, path: str) -> Any:
        """Return None for what does not exist."""
        try:
            return self.call("GET", path)
        except RefusalError as refusal:
            if refusal.status != 404:
                raise
        return None

    def rehearse(self, method: str, path: str, body: object, **query: Any) -> Any:
        """For a dry run. It has no Idempotency-Key, whose receipt would be a write."""
        return parsed(self._request(method, self.url + path, params=query, data=exact_json.dumps(body)))

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        query["page_size"] = limits.MAX_PAGE_SIZE
        while True:
            page = self.call("GET", path, **query)
            yield from page["items"]
            if not page["next_page_token"]:
                return
            query["page_token"] = page["next_page_token"]

    def run(self, path: str, body: object, *, method: str = "POST") -> Any:
        """A call that runs on a worker, followed to its end."""
        return parsed(self.follow(self.start(path, method=method, body=body)))

    def start(
        self, path: str, *, method: str = "POST", query: Mapping[str, Any] | None = None, **options: Any
    ) -> requests.Response:
        return self.send(method, path, query={**_WAIT, **(query or {})}, **options)

    def follow(
        self, response: requests.Response, *, owned: bool = True, seconds: float = math.inf
    ) -> requests.Response:
        """Wait for the job behind a 202. Ctrl-C cancels it, if this command started it."""
        if response.status_code != 202:
            return response
        result = urljoin(self.url, response.headers["Location"])
        accept = {"Accept": response.request.headers["Accept"]}
        deadline = time.monotonic() + seconds
        try:
            with output.job_progress() as show:
                while response.status_code == 202:
                    if time.monotonic() > deadline:
                        raise click.ClickException(f"Spark did not finish the job in {seconds} seconds.")
                    show(response.json())
                    response = self._request("GET", result, params=_WAIT, headers=accept)
        except (NoAnswerError, requests.RequestException):
            raise NoAnswerError(_job_goes_on(result)) from None
        except RefusalError as refusal:
            # Only a job's own failure has its id. Any other says nothing of how the job ends.
            if "job_id" not in refusal.error and refusal.status != 404:
                output.note(_job_goes_on(result))
            raise
        except KeyboardInterrupt:
            if owned:
                job = self._request("DELETE", result.removesuffix("/result")).json()
                output.note(f"The job {job['id']} ended as {job['state']}.")
            raise
        return response

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        upload: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> requests.Response:
        headers = {"Accept": "application/json", "Idempotency-Key": uuid.uuid4().hex, **(headers or {})}
        data = upload if body is None else exact_json.dumps(body)
        return self._request(method, self.url + path, params=query, data=data, headers=headers)

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        doubt = "" if method == "GET" else f" {_DOUBT}"
        try:
            response = self._session.request(
                method, url, timeout=(_CONNECT_SECONDS, None), stream=True, **options
            )
        except requests.RequestException:
            raise NoAnswerError(
                f"No Lakeward answers at {self.url}: start one, or set --url.{doubt}"
            ) from None
        if response.ok:
            return response
        with suppress(ValueError, LookupError, TypeError):
            raise RefusalError(response.json()["error"])
        raise NoAnswerError(f"{self.url} answered {response.status_code}, and not as Lakeward does.{doubt}")


def _job_goes_on(result_url: str) -> str:
    """Say how to follow the job, since running the command again would do its work twice."""
    tenant = re.search(r"/tenants/([^/]+)/jobs/[^/]+/result$", result_url)
    option = f" --tenant {tenant[1]}" if tenant else ""
    job_id = result_url.split("/")[-2]
    return (
        "Contact with the job was lost, but it goes on, so do not start it again. "
        f"To see how it ends: lakeward job wait {job_id}{option}"
    )


def parsed(response: requests.Response) -> Any:
    try:
        content = response.content
    except requests.RequestException:
        raise NoAnswerError("The server took the request, but its answer was cut short.") from None
    return exact_json.loads(content) if content else None
