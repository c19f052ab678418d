/** One job, with what it has to show: a rollout's report, or an export's files. */

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized, duration, words } from "../lib/format.js";
import { memberPath } from "../lib/paths.js";
import { can, canIn } from "../lib/session.js";
import { toTenant } from "../parts/crumbs.js";
import { problem } from "../parts/feedback.js";
import { card, facts, heading, live, padded } from "../parts/page.js";
import { code, moment } from "../parts/values.js";
import { cancelButton, isUnfinished, mayCancel, secondsOf, stateOf } from "./jobs.js";
import { rolloutReport } from "./rollout.js";
import { exportCard } from "./transfer.js";

const REFRESH_SECONDS = 2;

export async function jobPage(view) {
  const { realm, name, signal } = view;
  const path = memberPath(`${realm}/jobs`, name);
  const first = await api.get(path);
  let finished = false;

  async function load() {
    const job = await api.get(path);
    const details = facts([
      ["State", stateOf(job)],
      ["Submitted", [moment(job.created_at), ` UTC, by ${job.submitted_by}`]],
      ["Took", duration(secondsOf(job))],
      ["Id", code(job.id)],
    ]);
    finished = !isUnfinished(job);
    return [
      card(null, padded(details, mayCancel(job) && h("div", {}, cancelButton(realm, job)))),
      await outcomeOf(view, job).catch(problem),
    ];
  }

  return [
    heading(capitalized(words(first.kind)), { crumbs: [...toTenant(view), [`${realm}/jobs`, "Jobs"]] }),
    await live(load, signal, REFRESH_SECONDS, () => finished),
  ];
}

async function outcomeOf(view, job) {
  if (job.kind === "rollout" && can("provision")) return rolloutReport(job);
  const isExport = job.kind === "export" && job.state === "succeeded";
  return isExport && can("administer") && canIn(view, "read") && exportCard(view.realm, job);
}
