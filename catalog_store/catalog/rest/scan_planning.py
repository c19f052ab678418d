"""The REST protocol's scan planning. Plans are made at once and nothing is kept: a token holds its request."""

import base64
import zlib

import orjson

from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.formats.iceberg.scan import rest
from catalog_store.formats.iceberg.shapes import Json, ensure, required
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, NoSuchPlanError, NoSuchPlanTaskError, NotFoundError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind
from catalog_store.resources import Resources

# A plan's id travels in URLs.
_MAX_PLAN_ID_LENGTH = 2000


class ScanPlanning:
    def __init__(self, resources: Resources, tabulars: Tabulars) -> None:
        self._resources = resources
        self._tabulars = tabulars

    def plan(
        self, scope: Scope, name: TableName, request: Json, *, null_partitions: bool
    ) -> tuple[LoadedTable, str, Json]:
        """The table, the plan's id, and its first tasks with the `plan-tasks` that fetch the rest."""
        loaded = self._tabulars.load(scope, name, Kind.TABLE, Permission.READ)
        page = self._page(scope, loaded, request, 0, null_partitions)
        limit = rest.page_limit(request)
        pinned = page.pinned_request
        later = [_token(loaded, pinned, offset) for offset in range(limit, page.total, limit)]
        plan_id = _token(loaded, pinned, 0)
        if len(plan_id) > _MAX_PLAN_ID_LENGTH:
            # Planning again without the filter gives more tasks than are needed, but none too few.
            plan_id = _token(
                loaded,
                {key: value for key, value in pinned.items() if key not in ("filter", "stats-fields")},
                0,
            )
        return loaded, plan_id, {**page.tasks, "plan-tasks": later}

    def request_of(self, scope: Scope, name: TableName, plan_id: str) -> Json:
        loaded = self._tabulars.load(scope, name, Kind.TABLE, Permission.READ)
        return _read_token(loaded, plan_id, NoSuchPlanError("The table has no such plan."))[0]

    def tasks(self, scope: Scope, name: TableName, plan_task: str, *, null_partitions: bool) -> Json:
        loaded = self._tabulars.load(scope, name, Kind.TABLE, Permission.READ)
        request, offset = _read_token(
            loaded, plan_task, NoSuchPlanTaskError("The table has no such plan task.")
        )
        return self._page(scope, loaded, request, offset, null_partitions).tasks

    def _page(
        self, scope: Scope, loaded: LoadedTable, request: Json, offset: int, null_partitions: bool
    ) -> rest.ScanPage:
        files = self._resources.warehouse.files(scope.tenant, loaded.tabular)
        return rest.plan_scan(
            self._resources.planner,
            files,
            loaded.document.metadata,
            request,
            offset=offset,
            limit=rest.page_limit(request),
            null_partitions=null_partitions,
        )


def _token(loaded: LoadedTable, request: Json, offset: int) -> str:
    """It needs no signature: it asks only for what its holder could ask for directly."""
    content = orjson.dumps({"table": loaded.tabular.id, "request": request, "offset": offset})
    return base64.urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=")


def _read_token(loaded: LoadedTable, token: str, unknown: NotFoundError) -> tuple[Json, int]:
    try:
        content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(token + "=="), MAX_JSON_BODY_BYTES)
        # Read as the request was, or the filter's length, and with it the size of a page, would differ.
        parsed = ensure(orjson.loads(content), dict, "token")
        # This refuses deeper nesting than any token of ours has.
        orjson.dumps(parsed)
        request, offset = required(parsed, "request", dict), required(parsed, "offset", int)
    except (ValueError, TypeError, zlib.error, InvalidInputError):
        raise unknown from None
    if parsed.get("table") != loaded.tabular.id or offset < 0:
        raise unknown
    return request, offset
