/** Brings tenants up to a template's latest version after a dry run, and reports what that did. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { capitalized, count, words } from "../lib/format.js";
import { memberPath, pageUrl, tenantPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { can } from "../lib/session.js";
import { inPlainWords } from "../lib/wording.js";
import { checkbox, field, input } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty, notice } from "../parts/feedback.js";
import { longGrid } from "../parts/grid.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, figures } from "../parts/page.js";
import { badge, link } from "../parts/values.js";
import { listOf } from "../query/request.js";
import { isUnfinished } from "./jobs.js";

const TENANTS_IN_DIALOG = 8;
const WORST_FIRST = ["failed", "started", "skipped", "updated", "unchanged"];
const MIGRATE = "Make breaking changes too";

const placeOf = ({ namespace, table, column }) =>
  `${table ?? namespace ?? "Tenant"}${column ? `, column ${column}` : ""}`;

function details({ changes, breaking, reason }) {
  const broken = new Set(breaking.filter(({ column }) => column).map(placeOf));
  return [
    reason && inPlainWords(reason, { migrate: MIGRATE }),
    ...breaking.map((one) => `${placeOf(one)}: ${one.reason}`),
    ...changes
      .filter((one) => !broken.has(placeOf(one)))
      .map((one) => `${placeOf(one)}: ${words(one.change)}`),
  ].map((line) => line && h("small", {}, line));
}

function tally(items, isDryRun) {
  const statuses = WORST_FIRST.filter(
    (status) => status !== "started" || items.some((item) => item.status === status),
  );
  const title = (status) =>
    isDryRun ? `Would ${status === "failed" ? "fail" : `be ${status}`}` : capitalized(status);
  const having = (status) => count(items.filter((item) => item.status === status).length);
  return figures(statuses.toReversed().map((status) => [title(status), having(status)]));
}

function outcomes(items, isDryRun, pageSize) {
  const columns = [
    ["Tenant", ({ tenant }) => link(tenantPath(tenant), tenant), "name"],
    [isDryRun ? "Would be" : "Outcome", ({ status }) => badge(status)],
    ["Details", details, "prose"],
  ];
  return longGrid(
    columns,
    WORST_FIRST.flatMap((status) => items.filter((item) => item.status === status)),
    pageSize,
  );
}

/** What the job has really done, however it ended. */
export async function rolloutReport(job) {
  const path = `${memberPath("/jobs", job.id)}/report`;
  const { version, dry_run } = await api.get(path, { page_size: 1 });
  // A report can list thousands of tenants, and so is fetched once.
  if (isUnfinished(job)) return null;
  const items = await api.all(path);
  const none = empty("tenants", "No tenant was reached", "Every tenant is as it was.");
  return [
    dry_run && notice("warn", "This was a dry run, which changed nothing."),
    job.state !== "succeeded" &&
      !dry_run &&
      notice("warn", "It did not finish. A tenant that is not listed is as it was."),
    tally(items, dry_run),
    card(`Version ${version}, by tenant`, items.length ? outcomes(items, dry_run) : none),
  ];
}

export function rollOut({ name, version }, path) {
  const title = `Roll out version ${version} of ${name}`;
  const progress = jobProgress();
  const changes = changesTo({});
  const start = (body) => changes.run(progress, `${path}/rollout`, { body });
  const confirm = ([request, preview]) =>
    ask({
      title: `${title}?`,
      fields: [
        h("p", {}, "This was a dry run. The rollout would end like this:"),
        tally(preview.items, true),
        preview.items.length > 0 && outcomes(preview.items, true, TENANTS_IN_DIALOG),
        h("p", {}, "A tenant for which anything else would happen by then is skipped."),
        preview.items.some((item) => item.breaking.length && item.status === "skipped") &&
          h("p", {}, `For breaking changes, the operator starts again and ticks “${MIGRATE}”.`),
        progress.element,
      ],
      action: "Roll out",
      // A job that was cancelled or failed has a report too, which is not the dry run's.
      run: () =>
        start({ ...request, expected_preview_id: preview.preview_id }).then(
          () => progress.address()?.split("/").at(-1),
          (error) => error.jobId ?? Promise.reject(error),
        ),
      then: (jobId) => go(pageUrl(jobId ? memberPath("/jobs", jobId) : path)),
    });
  ask({
    title,
    fields: [
      field(
        "Tenants",
        input("tenants", { placeholder: "All" }),
        "To start with a few, name them with commas between.",
      ),
      can("operate") && checkbox("migrate", `${MIGRATE}, by rewriting the tables`),
      progress.element,
    ],
    action: "Preview",
    async run(values) {
      const request = { version, tenants: listOf(values.tenants), migrate: "migrate" in values };
      return [request, await start({ ...request, dry_run: true })];
    },
    then: confirm,
  });
}
