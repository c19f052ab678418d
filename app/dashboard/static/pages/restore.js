/** Puts all of a tenant's tables back to one time, after a dry run. */

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted, plural, utc } from "../lib/format.js";
import { checkbox, field, timeInput } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { longGrid } from "../parts/grid.js";
import { badge } from "../parts/values.js";

const TABLES_PER_PAGE = 10;
const COLUMNS = [
  ["Table", ({ namespace, table }) => `${dotted(namespace)}.${table}`, "name"],
  ["Will be", ({ status, reason }) => [badge(status), reason && h("small", {}, reason)], "prose"],
];

export function restoreTenant(view) {
  ask({
    title: `Restore ${view.tenant.name} to a time`,
    fields: field(
      "Time (UTC)",
      timeInput("as_of", { required: true }),
      "Nothing changes until you have seen what would.",
    ),
    action: "Preview",
    run: ({ as_of }) => api.post(`${view.realm}/restore`, { as_of: `${as_of}Z`, dry_run: true }),
    then: (preview) => confirm(view, preview),
  });
}

function confirm({ tenant, realm }, { as_of, complete, tables }) {
  ask({
    title: `Restore ${tenant.name} to ${utc(as_of)} UTC?`,
    fields: [
      h("p", {}, "The tables change together or not at all, and their later snapshots stay."),
      longGrid(COLUMNS, tables, TABLES_PER_PAGE),
      !complete && checkbox("allow_partial", "Go on without the tables that are skipped"),
    ],
    action: "Restore",
    danger: true,
    async run(values) {
      const result = await api.post(`${realm}/restore`, { as_of, allow_partial: "allow_partial" in values });
      const changed = result.tables.filter(({ status }) => ["restored", "emptied"].includes(status));
      return `Restored ${plural(changed.length, "table")}.`;
    },
  });
}
