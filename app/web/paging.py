"""Page tokens, which are the last key seen, in a form that URLs carry."""

import base64
from collections.abc import Callable, Sequence
from typing import TypeVar

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.records import Page, PageRequest

T = TypeVar("T")


def page_token(key: str | None) -> str | None:
    return None if key is None else base64.urlsafe_b64encode(key.encode()).decode().rstrip("=")


def page_request(size: int | None, token: str | None, *, field: str) -> PageRequest:
    try:
        key = (
            base64.b64decode(f"{token}{'=' * (-len(token) % 4)}", b"-_", validate=True).decode()
            if token
            else None
        )
    except ValueError:
        key = "\0"
    if key is not None and "\0" in key:
        raise InvalidInputError("This is not a page token.", field=field)
    return PageRequest(size, key)


def cut_page(items: Sequence[T], key: Callable[[T], object], page: PageRequest) -> Page[T]:
    """For lists that come whole from a table's metadata."""
    keys = [str(key(item)) for item in items]
    if page.after is not None and page.after not in keys:
        raise InvalidInputError(
            "The list has changed since this page token was given: start again.", field="page_token"
        )
    start = 0 if page.after is None else keys.index(page.after) + 1
    end = start + (page.size or len(items))
    return Page(items[start:end], keys[end - 1] if end < len(items) else None)
