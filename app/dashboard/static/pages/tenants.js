import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { bytes, count } from "../lib/format.js";
import { pageUrl, tenantPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { can } from "../lib/session.js";
import { button, field, input, nameOf, searchForm, select } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, heading } from "../parts/page.js";
import { ago, badge, link, quiet, usage } from "../parts/values.js";

const COLUMNS = [
  ["Tenant", ({ name }) => link(tenantPath(name), name), "name"],
  ["State", ({ state }) => badge(state)],
  ["Tables", (tenant) => usage(tenant.usage.tables, tenant.quota.max_tables, count), "number"],
  ["Stored", (tenant) => usage(tenant.usage.size_bytes, tenant.quota.max_bytes, bytes), "number"],
  [
    "Template",
    ({ template, template_version }) =>
      template ? [template, quiet(`, version ${template_version}`)] : quiet("None"),
    "number",
  ],
  ["Created", (tenant) => ago(tenant.created_at), "number"],
];

export async function tenantsPage({ query }) {
  const page = await loadPage("/tenants", {
    search: query.search?.trim().toLowerCase(),
    template: query.template,
    behind: query.behind,
  });
  const create = () => can("provision") && button("New tenant", newTenant, { kind: "primary" });
  const none =
    query.search || query.template
      ? empty(
          "search",
          "No tenant matches",
          query.search ? "Try a shorter part of the name." : "None is left to show.",
          link("/tenants", "Show all tenants"),
        )
      : empty("tenants", "No tenants yet", "A tenant holds one customer's tables and credentials.", create());
  return [
    heading("Tenants", {
      about:
        query.template &&
        `Those ${query.behind ? "on an older version of" : "made from"} the template ${query.template}.`,
      actions: [searchForm([["search", "Tenant name"]]), create()],
    }),
    card(null, pagedGrid(COLUMNS, page, none)),
  ];
}

async function newTenant() {
  const templates = (await api.all("/templates")).map(({ name }) => [name, name]);
  // Without this condition, the call would change a tenant that exists.
  const changes = changesTo({ tenant: { id: "none" } });
  ask({
    title: "New tenant",
    fields: [
      field("Name", input("tenant", { required: true }), "Lowercase letters, digits, - and _."),
      templates.length > 0 &&
        field("Template", select("template", [["", "None"], ...templates]), "Its tables are made at once."),
    ],
    action: "Create tenant",
    run: ({ tenant, template }) =>
      changes.put(tenantPath(nameOf({ name: tenant })), template ? { template } : {}),
    then: ({ name }) => go(pageUrl(tenantPath(name))),
  });
}
