/** A tenant's state, quota and storage, and what can be done to it as a whole. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { pageUrl } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { can, canIn } from "../lib/session.js";
import { button, checkbox, field, input, invalid, select } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { toast } from "../parts/feedback.js";
import { card, facts, heading, later, padded } from "../parts/page.js";
import { badge, code, codes, copyable, moment, quiet, usage } from "../parts/values.js";
import { tenantPolicyCard } from "./policies.js";
import { restoreTenant } from "./restore.js";
import { cloneTenant, exportTenant } from "./transfer.js";

const GIB = 1024 ** 3;
const STATES = [
  ["active", "Active"],
  ["read_only", "Read-only: its tables cannot change"],
  ["suspended", "Suspended: its principals are refused"],
];

export function settingsPage(view) {
  const { tenant } = view;
  const edit = (text, action) => can("provision") && button(text, () => action(view), { kind: "small" });
  const properties = Object.entries(tenant.properties);
  const details = facts([
    ["State", badge(tenant.state)],
    ["Template", tenant.template ? `${tenant.template}, version ${tenant.template_version}` : quiet("None")],
    ["Created", [moment(tenant.created_at), " UTC"]],
    ["Id", code(tenant.id)],
    ["Location", copyable(tenant.location)],
    ["Other locations", codes(tenant.allowed_locations)],
  ]);
  const actions = [
    can("administer") && canIn(view, "write") && button("Restore to a time", () => restoreTenant(view)),
    can("provision") && tenant.state !== "suspended" && button("Clone", () => cloneTenant(view)),
    can("administer") && canIn(view, "read") && button("Export", () => exportTenant(view)),
    can("provision") && button("Drop tenant", () => drop(view)),
  ];
  return [
    heading("Settings", { crumbs: toTenant(view), actions }),
    h(
      "div.columns",
      {},
      card("Tenant", padded(details), edit("Change state", changeState)),
      can("describe") && card("Usage and quota", padded(quotaOf(tenant)), edit("Change quota", changeQuota)),
    ),
    can("describe") && later(tenantPolicyCard(view, can("administer"))),
    properties.length > 0 && card("Properties", padded(facts(properties))),
  ];
}

function quotaOf({ usage: used, quota }) {
  const limited = (amount, limit, format) => [
    usage(amount, limit, format),
    limit === null && quiet(", no limit"),
  ];
  return facts([
    ["Tables", limited(used.tables, quota.max_tables, count)],
    ["Stored", limited(used.size_bytes, quota.max_bytes, bytes)],
    ["Running jobs", limited(used.running_jobs, quota.max_running_jobs, count)],
    ["Queued jobs", count(used.queued_jobs)],
    [
      "Requests a second",
      quota.requests_per_second === null ? quiet("No limit") : `At most ${quota.requests_per_second}`,
    ],
  ]);
}

function changeState({ tenant, realm }) {
  const changes = changesTo({ tenant });
  ask({
    title: `Change the state of ${tenant.name}`,
    fields: field("State", select("state", STATES, tenant.state)),
    action: "Save",
    async run({ state }) {
      // What the page showed must not undo a change that someone has made since.
      await changes.put(realm, state === tenant.state ? {} : { state });
      return state === tenant.state ? "Left the state as it is." : "Saved the state.";
    },
  });
}

function changeQuota({ tenant, realm }) {
  const { name, quota } = tenant;
  const changes = changesTo({ tenant });
  const shown = {
    ...quota,
    max_bytes: quota.max_bytes && Number(quota.max_bytes.rawJSON ?? quota.max_bytes) / GIB,
  };
  const limit = (key, label, step) =>
    field(label, input(key, { type: "number", min: 0, step, value: shown[key], placeholder: "No limit" }));
  const valueOf = (key, text) => (key === "max_bytes" ? Math.round(text * GIB) : Number(text));
  ask({
    title: `Change the quota of ${name}`,
    fields: h(
      "div.fields",
      {},
      limit("max_tables", "Tables"),
      limit("max_bytes", "Stored GiB", "any"),
      limit("max_running_jobs", "Running jobs"),
      limit("requests_per_second", "Requests a second", "any"),
    ),
    action: "Save",
    async run(values) {
      const changed = Object.entries(values).filter(([key, text]) => text !== String(shown[key] ?? ""));
      const limits = changed.map(([key, text]) => [key, text === "" ? null : valueOf(key, text)]);
      await changes.put(realm, { quota: Object.fromEntries(limits) });
      return "Saved the quota.";
    },
  });
}

function drop({ tenant, realm }) {
  const { name } = tenant;
  const changes = changesTo({ tenant });
  ask({
    title: `Drop ${name}?`,
    fields: [
      h(
        "p",
        {},
        "Its tables go with it, and its principals stop working at once. It can be restored for some days.",
      ),
      field("Type the tenant's name", input("name", { required: true })),
      checkbox("purge", "Delete its files once it can no longer be restored"),
    ],
    action: "Drop tenant",
    danger: true,
    async run(values) {
      if (values.name !== name) throw invalid("name", `That is not ${name}.`);
      await changes.remove(realm, { cascade: true, purge: "purge" in values });
    },
    then() {
      toast(`Dropped ${name}.`);
      return go(pageUrl("/dropped"));
    },
  });
}
