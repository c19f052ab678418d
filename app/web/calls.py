"""One request, as the code that Flask and the short path share knows it."""

import random
import re
import time
from functools import cache
from wsgiref.types import WSGIEnvironment

import structlog

from catalog_store.access.authentication import AuthContext
from catalog_store.model.access import Caller

REQUEST_ID_HEADER = "X-Request-Id"
_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_KEY = "lakeward.call"


class Call:
    __slots__ = ("auth", "caller", "environ", "failure", "is_socket", "request_id", "route", "started")

    # Both are set once the token is known to be good.
    auth: AuthContext
    caller: Caller | None

    def __init__(self, environ: WSGIEnvironment) -> None:
        self.environ = environ
        self.started = time.perf_counter()
        given = environ.get("HTTP_X_REQUEST_ID", "")
        # No secret, so it need not cost a system call.
        self.request_id = given if _USABLE_ID.fullmatch(given) else random.randbytes(16).hex()
        self.route = "unknown"
        self.is_socket = False
        self.caller = None
        # What the short path met, for Flask to answer.
        self.failure: Exception | None = None
        structlog.contextvars.bind_contextvars(request_id=self.request_id)

    @classmethod
    def of(cls, environ: WSGIEnvironment) -> "Call":
        if _KEY not in environ:
            environ[_KEY] = cls(environ)
        return environ[_KEY]

    def end(self) -> None:
        """Break the cycle through the environment, so that no collection is needed to free the request."""
        self.environ.pop(_KEY, None)

    @property
    def method(self) -> str:
        return self.environ["REQUEST_METHOD"]

    @property
    def path(self) -> str:
        """As `RawPaths` has left it."""
        return self.environ["PATH_INFO"]

    @property
    def speaks_iceberg(self) -> bool:
        return self.path.startswith("/v1/")

    def header(self, name: str) -> str | None:
        return self.environ.get(_environ_key(name))


@cache
def _environ_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")
