/** Dropped tables of a tenant, or dropped tenants, while they can be restored. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { bytes, qualified } from "../lib/format.js";
import { memberPath } from "../lib/paths.js";
import { button, field, input } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, heading } from "../parts/page.js";
import { ago, moment } from "../parts/values.js";

// Several may have had one name.
const nameOf = ({ namespace, name, kind, id }) => [
  h("strong", {}, namespace ? qualified(namespace, name) : name),
  h("small", { title: id }, kind === "view" && "A view, ", `id ${id.slice(0, 8)}`),
];

export async function droppedPage(view) {
  const path = `${view.realm}/dropped`;
  const noun = view.tenant ? "table" : "tenant";
  const columns = [
    ["Name", nameOf, "name"],
    view.tenant && ["Size", (item) => bytes(item.size_bytes), "number"],
    ["Created (UTC)", (item) => moment(item.created_at)],
    ["Dropped (UTC)", (item) => moment(item.dropped_at)],
    ["Gone for good", (item) => ago(item.restorable_until)],
    ["Its files then", (item) => (item.purge ? "are deleted" : "stay")],
    ["", (item) => button("Restore", () => restore(view, path, item), { kind: "small" }), "number"],
  ];
  const none = empty(
    "dropped",
    `No dropped ${noun}s`,
    `A ${noun} that is dropped can be restored here for some days.`,
  );
  return [
    heading(`Dropped ${noun}s`, { crumbs: toTenant(view) }),
    card(null, pagedGrid(columns, await loadPage(path), none)),
  ];
}

function restore(view, path, { id, name }) {
  const changes = changesTo(view);
  ask({
    title: `Restore ${name}`,
    fields: field(
      "Name",
      input("name", { value: name, required: true }),
      "Change it if the old one has been taken.",
    ),
    action: "Restore",
    run: async (values) =>
      `Restored ${(await changes.post(`${memberPath(path, id)}/restore`, { name: values.name.trim() })).name}.`,
  });
}
