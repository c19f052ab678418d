/** The dialogs that wait for a source, compare it with its mirrors, copy it again and drop it. */

import { changesTo } from "../../lib/changes.js";
import { fill, h } from "../../lib/dom.js";
import { count, plural } from "../../lib/format.js";
import { pageUrl } from "../../lib/paths.js";
import { go } from "../../lib/router.js";
import { checkbox, field, select } from "../../parts/controls.js";
import { ask, tell } from "../../parts/dialog.js";
import { notice, toast } from "../../parts/feedback.js";
import { longGrid } from "../../parts/grid.js";
import { jobProgress } from "../../parts/job-progress.js";
import { quiet } from "../../parts/values.js";
import { worded } from "./checks.js";

const ROWS_PER_PAGE = 10;
const MIRROR = [
  ["Tenant", ({ tenant }) => tenant ?? quiet("All"), "name"],
  ["Table", ({ table }) => table, "name"],
];
const BEHIND_COLUMNS = [...MIRROR, ["Reason", ({ reason }) => worded(reason), "prose"]];
const DIFFERENCE_COLUMNS = [
  ...MIRROR,
  ["In the source", (one) => count(one.source_rows), "number"],
  ["In the mirror", (one) => count(one.mirror_rows), "number"],
  ["What differs", ({ reason, columns }) => (reason ? worded(reason) : columns?.join(", ")), "prose"],
];

const leftovers = ({ unrouted_rows, orphaned }) => [
  unrouted_rows > 0 && notice("warn", `Without a tenant: ${plural(unrouted_rows, "row")}.`),
  orphaned.map(({ table, tenants }) =>
    notice(
      "warn",
      `${table} is no longer in the source, so its mirrors in ${plural(tenants, "tenant")} are not updated.`,
    ),
  ),
];

function runJob(path, { title, about, action, show }) {
  const changes = changesTo({});
  const progress = jobProgress();
  ask({
    title,
    fields: [h("p", {}, about), progress.element],
    action,
    run: () => changes.run(progress, path, {}),
    then: (result) => tell(title, show(result), leftovers(result)),
  });
}

export const sync = (name, path) =>
  runJob(`${path}/sync`, {
    title: `Sync ${name}`,
    about: "Waits until all that the database has committed by now can be queried.",
    action: "Sync",
    show: ({ complete, behind, dead_letters }) => [
      complete
        ? notice("good", `The tenants have all that ${name} had committed.`)
        : notice("bad", "Some changes are not in their tables."),
      dead_letters > 0 &&
        notice("warn", `${plural(dead_letters, "dead letter")}: see the tenants' Ingestion pages.`),
      behind.length > 0 && longGrid(BEHIND_COLUMNS, behind, ROWS_PER_PAGE),
    ],
  });

export const verify = (name, path) =>
  runJob(`${path}/verify`, {
    title: `Verify ${name}`,
    about:
      "Compares each tenant's tables with the source, by counts and checksums. It reads every row of both.",
    action: "Verify",
    show: (result) =>
      result.matches
        ? notice(
            "good",
            `No differences in ${plural(result.tables_compared, "table")}, with ${plural(result.rows_compared, "row")}.`,
          )
        : [
            notice(
              "bad",
              `Found ${plural(result.difference_count, "difference")}. “Copy again” on the source's page mends a table.`,
            ),
            longGrid(DIFFERENCE_COLUMNS, result.differences, ROWS_PER_PAGE),
          ],
  });

export function resync({ name, tables }, path) {
  const changes = changesTo({});
  const options = tables.filter(({ state }) => state !== "skipped").map((table) => [table.name, table.name]);
  ask({
    title: `Copy ${name} again`,
    fields: field(
      "Table",
      select("tables", [["", "All"], ...options]),
      "Its old rows stay readable meanwhile.",
    ),
    action: "Copy again",
    async run(values) {
      await changes.post(`${path}/resync`, values.tables ? { tables: [values.tables] } : {});
      return "The copy has started.";
    },
  });
}

export function pause(name, path) {
  const changes = changesTo({});
  ask({
    title: `Pause ${name}?`,
    fields: h(
      "p",
      {},
      "Its slot keeps the WAL, which takes more and more room in the database, until you resume.",
    ),
    action: "Pause",
    run: () => changes.put(path, { paused: true }).then(() => `Paused ${name}.`),
  });
}

export function dropSource(name, path) {
  const changes = changesTo({});
  const override = h("div");
  ask({
    title: `Drop ${name}?`,
    fields: [
      h(
        "p",
        {},
        "The slot and the publication that were made for it go. The tenants keep their tables, which are no longer updated.",
      ),
      override,
    ],
    action: "Drop source",
    danger: true,
    run: (values) =>
      changes.remove(path, { force: "force" in values }).catch((error) => {
        if (error.code !== 404)
          fill(override, checkbox("force", "Forget it, even if its slot stays in the database"));
        throw error;
      }),
    then() {
      toast(`Dropped ${name}.`);
      return go(pageUrl("/sources"), { replace: true });
    },
  });
}
