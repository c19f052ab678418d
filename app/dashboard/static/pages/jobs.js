/** A tenant's jobs, or those that span tenants. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { UNKNOWN, capitalized, duration, percent, qualified, words } from "../lib/format.js";
import { memberPath, namespacePath, tablePath } from "../lib/paths.js";
import { can, me } from "../lib/session.js";
import { inPlainWords } from "../lib/wording.js";
import { button, switcher } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { announce } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { progressBar } from "../parts/job-progress.js";
import { card, heading, live } from "../parts/page.js";
import { ago, badge, link, quiet } from "../parts/values.js";

const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];
const REFRESH_SECONDS = 2;
const NAMESPACES_LOOKED_IN = 20;

export async function jobsPage(view) {
  const { realm, tenant, query, signal } = view;
  const tables = tenant ? await tablesById(view) : new Map();
  const columns = [
    [
      "Job",
      (job) => [
        link(memberPath(`${realm}/jobs`, job.id), capitalized(words(job.kind))),
        h("small", { title: job.id }, job.id.slice(0, 8)),
      ],
    ],
    tenant && ["Table", (job) => tableLink(tenant, tables.get(job.table_id)), "name"],
    ["State", stateOf, "prose"],
    ["By", (job) => job.submitted_by, "name"],
    ["Submitted", (job) => ago(job.created_at), "number"],
    ["Took", (job) => duration(secondsOf(job)), "number"],
    ["", (job) => mayCancel(job) && cancelButton(realm, job), "number"],
  ];
  const advice = tenant
    ? "Loads, queries and maintenance run as jobs, and show here as they happen."
    : "Queries across tenants and rollouts show here. A tenant's own jobs are on its Jobs page.";
  const none = () => empty("jobs", query.state ? `No ${query.state} jobs` : "No jobs yet", advice);
  const list = async () =>
    card(null, pagedGrid(columns, await loadPage(`${realm}/jobs`, { state: query.state }), none()));
  const states = [["", "All"], ...STATES.map((state) => [state, capitalized(state)])];
  return [
    heading("Jobs", {
      crumbs: toTenant(view),
      actions: switcher("state", states, query.state ?? "", { page: null }),
    }),
    await live(list, signal, REFRESH_SECONDS),
  ];
}

/** A job knows only its table's id. */
async function tablesById({ tenant, realm }) {
  const { items } = await api.get(`${realm}/namespaces`, { page_size: NAMESPACES_LOOKED_IN });
  const listed = ({ name }) => api.get(`${namespacePath(tenant.name, name)}/tables`, { page_size: 1000 });
  const pages = await Promise.all(items.map(listed));
  return new Map(pages.flatMap((page) => page.items).map((table) => [table.id, table]));
}

const tableLink = (tenant, table) =>
  table
    ? link(tablePath(tenant.name, table.namespace, table.name), qualified(table.namespace, table.name))
    : quiet(UNKNOWN);

export const stateOf = (job) => [
  h(
    "div.row",
    {},
    badge(job.state),
    job.state === "running" && [progressBar(job), percent(job.progress)],
    job.attempts > 1 && quiet(`attempt ${job.attempts}`),
  ),
  job.state !== "cancelled" &&
    job.error &&
    h("small", {}, inPlainWords(job.error.message, {}, job.error.field)),
];

export const secondsOf = ({ started_at, finished_at }) =>
  started_at && finished_at && (new Date(finished_at) - new Date(started_at)) / 1000;

export const isUnfinished = ({ state }) => ["queued", "running"].includes(state);

export const mayCancel = (job) => isUnfinished(job) && (can("administer") || job.submitted_by === me.name);

export function cancelButton(realm, { id }) {
  async function cancel() {
    const { state, error } = await changesTo({}).remove(`${realm}/jobs/${id}`);
    // Only the server knows what stays: a rollout keeps what it has done.
    await announce(state === "cancelled" ? error.message : `The job had ${state} already.`);
  }
  return button("Cancel", cancel, { kind: "small", id: `cancel-${id}` });
}
