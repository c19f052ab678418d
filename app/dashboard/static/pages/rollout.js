/** Brings tenants up to a template's latest version, after a dry run. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { capitalized, count, words } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { can } from "../lib/session.js";
import { checkbox, field, input } from "../parts/controls.js";
import { ask, tell } from "../parts/dialog.js";
import { longGrid } from "../parts/grid.js";
import { jobProgress } from "../parts/job-progress.js";
import { figures } from "../parts/page.js";
import { badge } from "../parts/values.js";
import { listOf } from "../query/request.js";

const TENANTS_PER_PAGE = 8;
const WORST_FIRST = ["failed", "skipped", "updated", "unchanged"];

const details = ({ changes, breaking, reason }) =>
  [
    reason,
    ...breaking.map((one) => `${one.table}: ${one.reason}`),
    ...changes.map(({ table, column, change }) => [table, column, words(change)].filter(Boolean).join(" ")),
  ].map((line) => line && h("small", {}, line));

const COLUMNS = [
  ["Tenant", ({ tenant }) => tenant, "name"],
  ["Outcome", ({ status }) => badge(status)],
  ["Details", details, "prose"],
];

const report = ({ counts, items }) => [
  figures(WORST_FIRST.toReversed().map((status) => [capitalized(status), count(counts[status])])),
  items.length > 0 &&
    longGrid(
      COLUMNS,
      WORST_FIRST.flatMap((status) => items.filter((item) => item.status === status)),
      TENANTS_PER_PAGE,
    ),
];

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
        report(preview),
        h("p", {}, "A tenant for which anything else would happen by then is skipped."),
        progress.element,
      ],
      action: "Roll out",
      run: () => start({ ...request, expected_preview_id: preview.preview_id }),
      then: (result) =>
        tell(`Rolled out version ${result.version} of ${name}`, report(result)).addEventListener(
          "close",
          refresh,
        ),
    });
  ask({
    title,
    fields: [
      field(
        "Tenants",
        input("tenants", { placeholder: "All" }),
        "To start with a few, name them with commas between.",
      ),
      can("operate") && checkbox("migrate", "Make breaking changes too, by rewriting the tables"),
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
