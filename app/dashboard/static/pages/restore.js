/** Puts all of a tenant's tables back to one time, after a dry run. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { dotted, plural, utc } from "../lib/format.js";
import { checkbox, field, timeInput } from "../parts/controls.js";
import { ask, confirmPreview } from "../parts/dialog.js";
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
    run: ({ as_of }) => changesTo(view).preview(`${view.realm}/restore`, { as_of: `${as_of}Z` }),
    then: (preview) => confirm(view, preview),
  });
}

function confirm({ tenant, realm }, preview) {
  const { as_of } = preview;
  const changes = changesTo({ tenant });
  confirmPreview({
    title: `Restore ${tenant.name} to ${utc(as_of)} UTC?`,
    preview,
    previewAgain: () => changes.preview(`${realm}/restore`, { as_of }),
    show: ({ complete, tables }) => [
      h(
        "p",
        {},
        "The tables go back to the rows and the columns of that time, together or not at all. Their later snapshots stay.",
      ),
      longGrid(COLUMNS, tables, TABLES_PER_PAGE),
      !complete && checkbox("allow_partial", "Go on without the tables that are skipped"),
    ],
    action: "Restore",
    danger: true,
    async run(values, { preview_id }) {
      const request = { as_of, allow_partial: "allow_partial" in values, expected_preview_id: preview_id };
      const result = await changes.post(`${realm}/restore`, request);
      const changed = result.tables.filter(({ status }) => ["restored", "emptied"].includes(status));
      return `Restored ${plural(changed.length, "table")}.`;
    },
  });
}
