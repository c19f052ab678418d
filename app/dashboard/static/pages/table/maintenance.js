/** The dialogs that run maintenance on a table. */

import { h } from "../../lib/dom.js";
import { bytes, count, plural } from "../../lib/format.js";
import { field, input } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { notice } from "../../parts/feedback.js";
import { jobProgress } from "../../parts/job-progress.js";

const DEFAULT_RETENTION_HOURS = 168;

function runJob(path, { fields, bodyOf = () => ({}), tell = (result) => result, ...dialog }) {
  const progress = jobProgress();
  const run = async (values) => tell(await progress.run("POST", path, { body: bodyOf(values) }), values);
  ask({ ...dialog, fields: [fields, progress.element], run });
}

function compact({ table, path }) {
  runJob(`${path}/compact`, {
    title: `Compact ${table.name}`,
    fields: h(
      "p",
      {},
      "Rewrites small files as larger ones. The rows stay the same, and readers and writers carry on.",
    ),
    action: "Compact",
    tell: (result) => `Compacted ${plural(result.files_before, "file")} into ${count(result.files_after)}.`,
  });
}

function checkpoint({ table, path }) {
  runJob(`${path}/checkpoint`, {
    title: `Checkpoint ${table.name}`,
    fields: h(
      "p",
      {},
      "Condenses the table's metadata, so that it loads and plans faster. The rows stay the same.",
    ),
    action: "Checkpoint",
    tell: () => "Condensed the metadata.",
  });
}

/** A vacuum cannot be undone, so a dry run comes first. */
function vacuum(view) {
  const hours = input("retention_hours", {
    type: "number",
    min: 1,
    value: DEFAULT_RETENTION_HOURS,
    required: true,
  });
  runJob(`${view.path}/vacuum`, {
    title: `Vacuum ${view.table.name}`,
    fields: field("Hours of history to keep", hours, "Nothing is deleted until you have seen what would be."),
    action: "Preview",
    bodyOf: (values) => ({ retention_hours: Number(values.retention_hours), dry_run: true }),
    tell: (preview, values) => [preview, Number(values.retention_hours)],
    then: ([preview, retention]) => confirmVacuum(view, preview, retention),
  });
}

function confirmVacuum({ table, path }, preview, retention_hours) {
  const files = (result) => `${plural(result.files_deleted, "file")} (${bytes(result.bytes_freed)})`;
  runJob(`${path}/vacuum`, {
    title: `Vacuum ${table.name}?`,
    fields: notice(
      "warn",
      `This expires ${plural(preview.snapshots_expired, "snapshot")} and deletes ${files(preview)}. `,
      "Those snapshots can then be neither queried nor rolled back to.",
    ),
    action: "Vacuum",
    danger: true,
    bodyOf: () => ({ retention_hours }),
    tell(result) {
      if (result.errors.length)
        throw new Error(
          `Deleted ${files(result)}, but ${count(result.errors.length)} could not be. Run it again.`,
        );
      return `Expired ${plural(result.snapshots_expired, "snapshot")} and deleted ${files(result)}.`;
    },
  });
}

export const TASKS = { compact, vacuum, checkpoint };
