"""The jobs of this feature, by their kind."""

from catalog_store.templates.rollouts import ROLLOUT
from engine.context import Handler, JobContext, Result


def _roll_out(context: JobContext) -> Result:
    """It needs no Spark: its migrations are jobs of their own."""

    def advance(progress: float) -> None:
        context.progress = progress

    return context.catalog.templates.begin_rollout(context.claim, context.stopped).run(advance)


HANDLERS: dict[str, Handler] = {ROLLOUT: _roll_out}
