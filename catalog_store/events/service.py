"""Events, by cursor and by webhook."""

from collections.abc import Iterator

from catalog_store.core import Core
from catalog_store.events.delivery import Delivery
from catalog_store.events.store import webhooks
from catalog_store.events.stream import EventStream
from catalog_store.events.webhooks import Webhooks
from catalog_store.hooks import Gauge, PeriodicTask
from catalog_store.model.records import PageRequest

_DELIVERY_SECONDS = 1.0
_TRIM_SECONDS = 300.0


class Events:
    def __init__(self, core: Core) -> None:
        resources = core.resources
        self._database = resources.database
        self.stream = EventStream(resources.database)
        self.webhooks = Webhooks(resources, self.stream)
        self.delivery = Delivery(resources, self.stream)
        resources.hooks.periodic_tasks.append(PeriodicTask("webhooks", _DELIVERY_SECONDS, self.delivery.tick))
        resources.hooks.periodic_tasks.append(
            PeriodicTask("webhook history", _TRIM_SECONDS, self.delivery.trim_history)
        )
        resources.hooks.gauges.append(self._gauges)

    def _gauges(self) -> Iterator[Gauge]:
        with self._database.read() as connection:
            listed = webhooks.list_all(connection, PageRequest()).items
            counts = {one.name: webhooks.count_pending(connection, one) for one in listed}
        for name, count in counts.items():
            yield Gauge(
                "lakeward_webhook_pending_events",
                "Events that are yet to be delivered.",
                count,
                labels={"webhook": name},
            )
