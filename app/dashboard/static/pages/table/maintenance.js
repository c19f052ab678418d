/** The dialogs that run maintenance on a table. */

import * as api from "../../lib/api.js";
import { changesTo } from "../../lib/changes.js";
import { h } from "../../lib/dom.js";
import { bytes, count, plural } from "../../lib/format.js";
import { field, input } from "../../parts/controls.js";
import { ask, confirmPreview } from "../../parts/dialog.js";
import { notice } from "../../parts/feedback.js";
import { jobProgress } from "../../parts/job-progress.js";

/** `progress` goes into a dialog, and `start` runs the task with a request. */
function jobOf(view, task) {
  const changes = changesTo(view);
  const progress = jobProgress();
  return {
    progress: progress.element,
    start: (body) => changes.run(progress, `${view.path}/${task}`, { body }),
  };
}

async function compact(view) {
  const { strategy, columns } = (await api.get(`${view.path}/maintenance`)).compaction;
  const { progress, start } = jobOf(view, "compact");
  const what =
    strategy === "bin-packing"
      ? "Rewrites small files as larger ones."
      : `Rewrites every file by the table's policy: ${[strategy, columns.join(", ")].filter(Boolean).join(" on ")}.`;
  ask({
    title: `Compact ${view.table.name}`,
    fields: [h("p", {}, `${what} The rows stay the same, and readers and writers carry on.`), progress],
    action: "Compact",
    async run() {
      const result = await start({ strategy, columns });
      return `Compacted ${plural(result.files_before, "file")} into ${count(result.files_after)}.`;
    },
  });
}

/** A Delta table's metadata is its history, so a dry run comes first. */
async function checkpoint(view) {
  const { snapshots_expired, oldest_snapshot_id } = await changesTo(view).preview(`${view.path}/checkpoint`);
  const { progress, start } = jobOf(view, "checkpoint");
  const costsHistory = snapshots_expired > 0;
  ask({
    title: `Checkpoint ${view.table.name}`,
    fields: [
      h(
        "p",
        {},
        "Condenses the table's metadata, so that it loads and plans faster. The rows stay the same.",
      ),
      costsHistory
        ? notice(
            "warn",
            `This also deletes ${plural(snapshots_expired, "version")} from before version ${oldest_snapshot_id}, `,
            "which can then be neither queried nor rolled back to.",
          )
        : h("p", {}, "Every snapshot stays."),
      progress,
    ],
    action: "Checkpoint",
    danger: costsHistory,
    async run() {
      const result = await start({ keep_from_snapshot_id: oldest_snapshot_id ?? undefined });
      const lost = result.snapshots_expired
        ? `, and deleted ${plural(result.snapshots_expired, "version")}`
        : "";
      return `Condensed the metadata${lost}.`;
    },
  });
}

/** A vacuum cannot be undone, so a dry run comes first. */
async function vacuum(view) {
  const policyHours = (await api.get(`${view.path}/maintenance`)).vacuum.retention_hours;
  const { progress, start } = jobOf(view, "vacuum");
  const hours = input("retention_hours", {
    type: "number",
    min: 1,
    step: "any",
    value: policyHours,
    required: true,
  });
  const hint = `The table's policy keeps ${plural(policyHours, "hour")}. Nothing is deleted until you have seen what would be.`;
  ask({
    title: `Vacuum ${view.table.name}`,
    fields: [field("Hours of history to keep", hours, hint), progress],
    action: "Preview",
    async run(values) {
      const chosen = Number(values.retention_hours);
      // Left as it was, it means the policy, even if that changes before the vacuum runs.
      const request = chosen === policyHours ? {} : { retention_hours: chosen };
      return { request, preview: await start({ ...request, dry_run: true }) };
    },
    then: ({ request, preview }) => confirmVacuum(view, request, preview, policyHours),
  });
}

const filesOf = (result) => `${plural(result.files_deleted, "file")} (${bytes(result.bytes_freed)})`;

function confirmVacuum(view, request, preview, policyHours) {
  const { progress, start } = jobOf(view, "vacuum");
  const undercutsPolicy = request.retention_hours < policyHours;
  confirmPreview({
    title: `Vacuum ${view.table.name}?`,
    preview,
    previewAgain: () => start({ ...request, dry_run: true }),
    show: (shown) => [
      h(
        "p",
        {},
        `It keeps ${plural(shown.retention_hours, "hour")} of history`,
        undercutsPolicy ? h("strong", {}, `, where the table's policy keeps ${count(policyHours)}.`) : ".",
      ),
      notice(
        "warn",
        `This expires ${plural(shown.snapshots_expired, "snapshot")} and deletes ${filesOf(shown)}. `,
        shown.snapshots_expired > 0 && "Those snapshots can then be neither queried nor rolled back to. ",
        shown.refs_expired.length > 0 &&
          `It also deletes these tags and branches, which are past their age: ${shown.refs_expired.join(", ")}.`,
      ),
    ],
    fields: progress,
    action: "Vacuum",
    danger: true,
    async run(_values, { preview_id }) {
      const result = await start({ ...request, expected_preview_id: preview_id });
      if (result.errors.length)
        throw new Error(`Deleted ${filesOf(result)}, but not all. ${result.errors[0]}`);
      return `Expired ${plural(result.snapshots_expired, "snapshot")} and deleted ${filesOf(result)}.`;
    },
  });
}

export const TASKS = { compact, vacuum, checkpoint };
