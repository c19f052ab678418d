"""The answers that carry a table's metadata. They need no Flask, so the short path gives them too."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import orjson
from werkzeug.http import parse_accept_header, parse_etags

from app.iceberg.storage import storage_fields
from app.web.calls import Call
from catalog_store.catalog.documents import RESPONSE_START, LoadedTable
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName
from catalog_store.services import Catalog

# Below this a body goes in one piece, and is not worth compressing.
_SMALL_BYTES = 32 * 1024


@dataclass(slots=True)
class Answer:
    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: list[bytes] = field(default_factory=list)


class TableAnswers:
    def __init__(
        self, catalog: Catalog, call: Call, scope: Scope, name: TableName, *, only_refs: bool
    ) -> None:
        self._catalog = catalog
        self._call = call
        self._scope = scope
        self._name = name
        self._only_refs = only_refs

    def exists(self) -> Answer:
        self._catalog.iceberg.authorised(
            self._scope, self._name, self._call.auth.tabular, Permission.DESCRIBE
        )
        return Answer(204)

    def load(self) -> Answer:
        catalog = self._catalog
        found = catalog.iceberg.load_found(self._scope, self._name, self._call.auth.tabular)
        loaded = catalog.formats.as_iceberg(self._scope, found)
        catalog.audit_log.note_read(self._scope, loaded.tabular, "load")
        return self.with_access(loaded)

    def with_access(self, loaded: LoadedTable) -> Answer:
        """The metadata, and how to reach the table's files."""
        tabular = loaded.tabular
        storage = storage_fields(self._catalog, self._call, self._scope, self._name, tabular)
        # The credentials are part of the tag, since on a 304 Java goes on using those that it has.
        identity = orjson.dumps(
            [tabular.id, tabular.version, tabular.metadata_location, self._only_refs, storage]
        )
        tag = hashlib.sha256(identity).hexdigest()[:32]
        known = self._call.header("If-None-Match")
        is_known = known and self._call.method == "GET" and parse_etags(known).contains_weak(tag)
        answer = Answer(304) if is_known else self.metadata(loaded, storage)
        answer.headers.append(("ETag", f'"{tag}"'))
        return answer

    def metadata(self, loaded: LoadedTable, others: Mapping[str, Any] | None = None) -> Answer:
        document = self._catalog.iceberg.document_for(
            self._scope, self._name, loaded, only_refs=self._only_refs
        )
        location = loaded.tabular.metadata_location
        members = {**({"metadata-location": location} if location else {}), **(others or {})}
        end = b"," + orjson.dumps(members)[1:] if members else b"}"
        headers = [("Content-Type", "application/json")]
        if document.size < _SMALL_BYTES:
            body = [RESPONSE_START + document.content + end]
        # Workers are near, and each of their documents is made anew.
        elif _takes_gzip(self._call.header("Accept-Encoding")) and not self._scope.caller.lease:
            headers.append(("Content-Encoding", "gzip"))
            body = [document.gzipped.ended_with(end)]
        else:
            body = [RESPONSE_START, document.content, end]
        headers.append(("Content-Length", str(sum(map(len, body)))))
        return Answer(200, headers, body)


@lru_cache(maxsize=64)
def _takes_gzip(header: str | None) -> bool:
    return parse_accept_header(header).quality("gzip") > 0
