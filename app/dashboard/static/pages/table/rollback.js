/** The dialog that rolls a table back, after a dry run. */

import { changesTo } from "../../lib/changes.js";
import { fill, h } from "../../lib/dom.js";
import { utc } from "../../lib/format.js";
import { pageUrl } from "../../lib/paths.js";
import { go } from "../../lib/router.js";
import { checkbox } from "../../parts/controls.js";
import { confirmPreview } from "../../parts/dialog.js";
import { notice, toast } from "../../parts/feedback.js";
import { code, quiet } from "../../parts/values.js";
import { shownDiff } from "./diff.js";
import { changeList } from "./schema-changes.js";

const LAYOUT_NAMES = { partition_by: "Partitioned by", sort_by: "Sorted by", primary_key: "Primary key" };

const listed = (names) => names.join(", ") || "none";

const layoutLine = ({ field, from, to }) =>
  h("div.row", {}, LAYOUT_NAMES[field], quiet(`${listed(from)} → ${listed(to)}`));

const show = ({ snapshot_id, diff, layout_changes, damage }) => [
  h(
    "p",
    {},
    "Readers will see the rows and the columns of snapshot ",
    code(snapshot_id),
    ". From the table as it is now, this changes:",
  ),
  damage
    ? [
        notice("warn", `The rows cannot be compared. ${damage}`),
        diff.schema_changes.length > 0 && changeList(diff.schema_changes),
      ]
    : shownDiff(diff, ["Rows now", "Rows after"]),
  layout_changes.length > 0 && h("div.lines", {}, layout_changes.map(layoutLine)),
  h("p", {}, "Later snapshots stay. Rolling back to one brings back its rows, and the columns that it had."),
];

export async function rollBack(view, { snapshot_id, committed_at }) {
  const { table, path } = view;
  const changes = changesTo(view);
  const previewAgain = () => changes.preview(`${path}/rollback`, { snapshot_id, force: true });
  const override = h("div");
  confirmPreview({
    title: `Roll ${table.name} back to ${utc(committed_at)} UTC?`,
    preview: await previewAgain(),
    previewAgain,
    show,
    fields: override,
    action: "Roll back",
    danger: true,
    run(values, { preview_id }) {
      const request = { snapshot_id, force: "force" in values, expected_preview_id: preview_id };
      return changes.post(`${path}/rollback`, request).catch((error) => {
        // The table mirrors a source, and the error says what that means.
        if (error.field === "force") fill(override, checkbox("force", "Roll it back all the same"));
        throw error;
      });
    },
    then() {
      toast(`Rolled ${table.name} back to ${utc(committed_at)} UTC.`);
      return go(pageUrl(`${path}/snapshots`));
    },
  });
}
