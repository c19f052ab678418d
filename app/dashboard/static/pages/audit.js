/** A tenant's audit log, or that of what spans tenants. */

import { h } from "../lib/dom.js";
import { dotted, plural } from "../lib/format.js";
import { here } from "../lib/paths.js";
import { searchForm } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, heading } from "../parts/page.js";
import { badge, moment, pairs, quiet } from "../parts/values.js";

const FILTERS = [
  ["actor", "Who"],
  ["action", "Action"],
  ["target", "Target"],
];

const narrowing = (name, record) =>
  h(
    "a.subtle",
    { href: here({ [name]: record[name], page: null }), title: "Show only these" },
    dotted(record[name]),
  );

/** A tenant's own principal may have the name of one that spans tenants. */
const who = ({ tenant }, record) => [
  narrowing("actor", record),
  tenant && record.actor_spans_tenants && h("small", {}, "Spans tenants"),
];

const refusal = (record) =>
  record.refused && h("div.row", {}, badge("refused"), quiet(plural(record.count, "time")));

const columns = (view) => [
  ["Time (UTC)", (record) => moment(record.at)],
  ["Who", (record) => who(view, record), "name"],
  ["Action", (record) => narrowing("action", record), "name"],
  ["Target", (record) => narrowing("target", record), "name"],
  ["Details", (record) => [refusal(record), pairs(record.details)], "prose"],
];

export async function auditPage(view) {
  const { actor, action, target } = view.query;
  const page = await loadPage(`${view.realm}/audit`, { actor, action, target });
  const none =
    actor || action || target
      ? empty("search", "No record matches", "A filter matches whole values. Clear one to see more.")
      : empty("audit", "Nothing recorded yet", "Every change and every refused request shows here.");
  return [
    heading("Audit log", {
      crumbs: toTenant(view),
      about: !view.tenant && "What belongs to no one tenant. Each tenant has a log of its own.",
    }),
    searchForm(FILTERS),
    card(null, pagedGrid(columns(view), page, none)),
  ];
}
