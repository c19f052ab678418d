"""The jobs of this feature, by their kind."""

from catalog_store.maintenance.model.policy import CHECKPOINT, COMPACT, DEDUPLICATE, VACUUM
from engine.context import Handler
from engine.jobs.maintenance import checkpoint, compact, deduplicate, vacuum

HANDLERS: dict[str, Handler] = {
    COMPACT: compact.run,
    DEDUPLICATE: deduplicate.run,
    VACUUM: vacuum.run,
    CHECKPOINT: checkpoint.run,
}
