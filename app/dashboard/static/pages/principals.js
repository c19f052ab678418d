/** A tenant's principals, or those that span tenants. */

import { changesTo } from "../lib/changes.js";
import { memberPath } from "../lib/paths.js";
import { button, field, input, nameOf } from "../parts/controls.js";
import { roleField, showSecret } from "../parts/credentials.js";
import { toTenant } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, heading } from "../parts/page.js";
import { ago, code, link, tag } from "../parts/values.js";

export async function principalsPage(view) {
  const path = `${view.realm}/principals`;
  const columns = [
    ["Principal", ({ name }) => link(memberPath(path, name), name), "name"],
    ["Role", ({ role }) => tag(role)],
    ["Client id", (principal) => code(principal.client_id)],
    ["Secret issued", (principal) => ago(principal.rotated_at ?? principal.created_at), "number"],
  ];
  const create = () => button("New principal", () => newPrincipal(view.tenant, path), { kind: "primary" });
  const advice = "Give each person and program a credential of its own, so that each can be revoked alone.";
  return [
    heading("Principals", {
      crumbs: toTenant(view),
      about: !view.tenant && "These credentials span tenants. A tenant's own are on its Principals page.",
      actions: create(),
    }),
    card(null, pagedGrid(columns, await loadPage(path), empty("key", "No principals yet", advice, create()))),
  ];
}

function newPrincipal(tenant, path) {
  const changes = changesTo({ tenant });
  ask({
    title: "New principal",
    fields: [field("Name", input("name", { required: true })), roleField(tenant)],
    action: "Create principal",
    run: (values) => changes.post(path, { ...values, name: nameOf(values) }),
    then: showSecret,
  });
}
