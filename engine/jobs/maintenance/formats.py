"""Chooses the `Rewriter` for a table's format."""

from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from engine.context import JobContext
from engine.formats.delta.rewrite import DeltaRewriter
from engine.formats.iceberg.rewrite import IcebergRewriter
from engine.formats.rewriter import Rewriter

_FORMATS: dict[str, type[Rewriter]] = {ICEBERG: IcebergRewriter, DELTA: DeltaRewriter}


def rewriter_of(context: JobContext, table: Table) -> Rewriter:
    return _FORMATS[table.tabular.format](context, table)
