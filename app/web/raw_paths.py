"""Routes on the path as the client sent it. WSGI decodes it first, which would split a name at its `%2F`."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote, unquote_plus, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from catalog_store.model.errors import InvalidInputError


class RawPaths:
    def __init__(self, application: WSGIApplication, base_path: str) -> None:
        self._application = application
        self._base_path = base_path

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        target = environ["RAW_URI"]
        path = target.partition("?")[0] if target.startswith("/") else urlsplit(target).path
        path = quote(path.encode("latin-1"), safe="/%+")
        # A proxy may or may not have removed the base path.
        if f"{path}/".startswith(f"{self._base_path}/"):
            path = path.removeprefix(self._base_path)
        environ["SCRIPT_NAME"] = self._base_path
        environ["PATH_INFO"] = path
        return self._application(environ, start_response)


def decode_segment(segment: str, field: str, *, plus_is_space: bool) -> str:
    """Iceberg's Java client writes a space as `+`."""
    try:
        text = (unquote_plus if plus_is_space else unquote)(segment, errors="strict")
    except UnicodeDecodeError:
        raise InvalidInputError(f"The {field} in the URL is not UTF-8.", field=field) from None
    if re.search(r"[\x00-\x1e\x7f]", text):
        raise InvalidInputError(f"The {field} in the URL has a control character.", field=field)
    return text
