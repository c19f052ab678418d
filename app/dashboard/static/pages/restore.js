/** Puts all of a tenant's tables back to one time, after a dry run. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { count, plural, qualified, utc } from "../lib/format.js";
import { inPlainWords } from "../lib/wording.js";
import { checkbox, field, momentOf, timeInput } from "../parts/controls.js";
import { ask, confirmPreview } from "../parts/dialog.js";
import { longGrid } from "../parts/grid.js";
import { badge, code } from "../parts/values.js";

const TABLES_PER_PAGE = 10;
const FORCE = "Restore the mirrors too";

const changes = ({ status }) => ["restored", "emptied"].includes(status);

const COLUMNS = [
  ["Table", ({ namespace, table }) => qualified(namespace, table), "name"],
  [
    "Will be",
    ({ status, reason }) => [badge(status), reason && h("small", {}, inPlainWords(reason, { force: FORCE }))],
    "prose",
  ],
  ["At snapshot", ({ status, to_snapshot_id }) => status === "restored" && code(to_snapshot_id)],
  ["Rows now", (table) => changes(table) && count(table.from_row_count), "number"],
  ["Rows after", (table) => changes(table) && count(table.to_row_count), "number"],
];

export function restoreTenant(view) {
  ask({
    title: `Restore ${view.tenant.name} to a time`,
    fields: field(
      "Time (UTC)",
      timeInput("as_of", { required: true }),
      "A commit at that very time is kept. Nothing changes until you have seen what would.",
    ),
    action: "Preview",
    run: ({ as_of }) => changesTo(view).preview(`${view.realm}/restore`, { as_of: momentOf(as_of) }),
    then: (preview) => confirm(view, preview),
  });
}

function confirm({ tenant, realm }, preview) {
  const { as_of } = preview;
  const writes = changesTo({ tenant });
  const forcing = (force, again) =>
    checkbox("force", FORCE, {
      id: "force",
      checked: force,
      onchange: ({ target }) => again(target.checked),
    });
  confirmPreview({
    title: `Restore ${tenant.name} to ${utc(as_of)} UTC?`,
    preview,
    previewAgain: async (shown, force = shown.force ?? false) => ({
      ...(await writes.preview(`${realm}/restore`, { as_of, force })),
      force,
    }),
    show: ({ complete, tables, force }, again) => [
      h(
        "p",
        {},
        "The tables go back to the rows and the columns of that time, together or not at all. Their later snapshots stay.",
      ),
      longGrid(COLUMNS, tables, TABLES_PER_PAGE),
      (force || tables.some((table) => table.needs_force)) && [
        forcing(force, again),
        h(
          "small",
          {},
          "A restored mirror no longer matches its source, which does not send the later changes again.",
        ),
      ],
      !complete && checkbox("allow_partial", "Go on without the tables that are skipped", { required: true }),
    ],
    action: "Restore",
    danger: true,
    wide: true,
    async run(values, { preview_id, force = false }) {
      const request = {
        as_of,
        force,
        allow_partial: "allow_partial" in values,
        expected_preview_id: preview_id,
      };
      const result = await writes.post(`${realm}/restore`, request);
      return `Restored ${plural(result.tables.filter(changes).length, "table")}.`;
    },
  });
}
