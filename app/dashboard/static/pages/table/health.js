/** What slows a table down or wastes its storage, and the jobs that mend it. */

import * as api from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { bytes, capitalized, count, plural, words } from "../../lib/format.js";
import { canIn } from "../../lib/session.js";
import { button } from "../../parts/controls.js";
import { empty, notice } from "../../parts/feedback.js";
import { grid } from "../../parts/grid.js";
import { card, figures, later } from "../../parts/page.js";
import { ago, badge, code, link, quiet } from "../../parts/values.js";
import { tablePolicyCard } from "../policies.js";
import { TASKS } from "./maintenance.js";

const JOB_COLUMNS = [
  ["Job", (job) => capitalized(words(job.kind))],
  ["State", (job) => [badge(job.state), job.error && h("small", {}, job.error.message)], "prose"],
  ["Submitted", (job) => ago(job.created_at), "number"],
];

// The check lists the table's folder, which can take a while.
export const healthTab = async (view) => [
  later(api.get(`${view.path}/health`).then((health) => report(view, health))),
  later(tablePolicyCard(view, canIn(view, "write"))),
];

function report(view, health) {
  const task = (name, kind) =>
    name in TASKS && canIn(view, "write") && button(capitalized(name), () => TASKS[name](view), { kind });
  const remedy = ({ action }) =>
    action === "repair" ? link(`${view.path}/snapshots`, "See snapshots") : task(action, "small primary");
  const adviceColumns = [
    ["Advice", ({ action }) => h("strong", {}, capitalized(action)), "narrow"],
    [
      "Why",
      ({ reason, automatic }) => [reason, automatic && h("small", {}, "The policy will do this by itself.")],
      "prose",
    ],
    ["", remedy, "number"],
  ];
  const unadvised = Object.keys(TASKS).filter((name) => !health.advice.some(({ action }) => action === name));
  const advice = health.advice.length
    ? grid(adviceColumns, health.advice)
    : empty("check", "Nothing needs doing", "The table's files and history are in good order.");
  return [
    health.missing_files > 0 && missing(health),
    figures([
      ["Data files", count(health.data_files)],
      [
        "Small files",
        [count(health.small_files), quiet(` (target ${bytes(health.target_file_size_bytes)})`)],
      ],
      ["Delete files", count(health.delete_files)],
      ["Snapshots", [count(health.snapshots), quiet(` (${count(health.expirable_snapshots)} can expire)`)]],
      health.manifests !== null && ["Manifests", count(health.manifests)],
    ]),
    card(
      ["Health", badge(health.status)],
      advice,
      unadvised.map((name) => task(name, "small")),
    ),
    health.automatic_jobs.length > 0 &&
      card("Latest automatic jobs", grid(JOB_COLUMNS, health.automatic_jobs)),
  ];
}

const missing = ({ missing_files, missing_paths }) =>
  notice(
    "bad",
    h("strong", {}, `Missing from storage: ${plural(missing_files, "file")}`),
    missing_paths.map((path) => h("div", {}, code(path))),
  );
