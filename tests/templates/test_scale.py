"""What one tenant's request costs the database does not grow with the number of tenants."""

from itertools import count

import sqlalchemy as sa

from catalog_store.model.access import SYSTEM
from tests.support.tables import ID
from tests.templates.helpers import Template, run_rollout, table


def test_twenty_times_the_tenants_cost_a_request_no_more_work(new_api):
    api, steps = new_api(), count()
    template, names = Template(api, table("a", ID), table("b", ID)), (f"t{number:04}" for number in count())

    @sa.event.listens_for(api.catalog.resources.database.engine, "checkout")
    def count_steps(connection, *_rest):
        # SQLite calls this for each instruction that it runs, which is a cost that needs no clock.
        connection.set_progress_handler(lambda: next(steps) < 0, 1)

    def cost(action):
        before = next(steps)
        action()
        return next(steps) - before

    def costs_with(more, column):
        for _ in range(more):
            api.catalog.templates.provisioning.put(SYSTEM, next(names), {"template": template.name})
        path, marks = f"/api/v1/tenants/{(name := next(names))}", []
        found = {
            "provision": cost(
                lambda: template.put(path, {"template": template.name, "quota": {"max_tables": 9}})
            ),
            "load": cost(lambda: template.get(f"/v1/{name}/namespaces/db/tables/a")),
            "list tables": cost(lambda: template.get(f"{path}/namespaces/db/tables")),
            "list tenants": cost(lambda: template.get("/api/v1/tenants?page_size=3")),
        }
        template.change(table("a", {**ID, "x": "date", **column}), table("b", ID))
        template.submit(tenants=["t0000", name])
        run_rollout(api, template.claim(), lambda _: marks.append(next(steps)))
        return found | {"roll out": marks[1] - marks[0]}

    few, many = costs_with(4, {}), costs_with(95, {"y": "date"})
    assert {step: (few[step], many[step]) for step in few if many[step] > 1.1 * few[step]} == {}
