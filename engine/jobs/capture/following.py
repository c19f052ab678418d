"""Has a mirror's columns follow those of its source's table."""

from collections.abc import Mapping

from catalog_store.capture.model import binding as bindings
from catalog_store.capture.model.binding import Binding
from catalog_store.capture.model.shapes import Shape
from catalog_store.formats.base import Table
from catalog_store.model.tables import ensure_valid_columns
from engine.context import JobContext
from engine.jobs.capture.schema_evolution import SchemaEvolver


def binding_for(table: Table, shape: Shape) -> Binding | None:
    """Return None unless the table holds a copy of the shape's table, and so can take its changes."""
    binding = bindings.read_binding(table.definition().properties)
    if binding is None or binding.lineage != shape.lineage:
        return None
    return None if bindings.has_lost_columns(binding, table.schema(), shape) else binding


def column_names(table: Table, binding: Binding) -> Mapping[int, str]:
    """Return the mirror's names for its columns, by their ids at the source."""
    return {
        source_id: column.name
        for source_id, column in bindings.bound_columns(binding, table.schema()).items()
    }


def follow(
    context: JobContext, table: Table, binding: Binding, shape: Shape, *, reloading: bool = False
) -> tuple[Table, Binding]:
    """Rename, drop and add columns. Each step is a commit of its own, and can be made again after a crash."""
    binding = bindings.with_field_ids(binding, table.schema())
    if reloading or shape.version > binding.version:
        if (evolution := bindings.follow_columns(binding, table.schema(), shape)) is not None:
            ensure_valid_columns(evolution.columns)
            # The names that the binding has are about to move.
            table = _with_binding(context, table, binding)
            SchemaEvolver(context, table).evolve(evolution)
            table = context.open_table()
        binding = bindings.rebound(binding, table.schema(), shape, retyping=reloading)
        binding = bindings.with_field_ids(binding, table.schema())
    return _with_binding(context, table, binding), binding


def _with_binding(context: JobContext, table: Table, binding: Binding) -> Table:
    if bindings.read_binding(table.definition().properties) == binding:
        return table
    SchemaEvolver(context, table).set_properties(binding.as_property())
    return context.open_table()
