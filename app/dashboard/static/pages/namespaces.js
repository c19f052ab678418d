/** A tenant's namespaces with their first tables, and one namespace with all of its tables. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { bytes, count, dotted, words } from "../lib/format.js";
import { namespacePath, tablePath } from "../lib/paths.js";
import { can, canIn } from "../lib/session.js";
import { button, field, input } from "../parts/controls.js";
import { toTenant, toTenants } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { empty, notice } from "../parts/feedback.js";
import { grid, loadPage, pageTurner, pagedGrid } from "../parts/grid.js";
import { icon } from "../parts/icons.js";
import { card, facts, figures, heading, padded } from "../parts/page.js";
import { uploadButton } from "../parts/upload.js";
import { ago, badge, link, quiet, tag, usage } from "../parts/values.js";

const NAMESPACES_PER_PAGE = 10;
const FIRST_TABLES = 15;

const columns = (tenant) => [
  ["Table", ({ namespace, name }) => link(tablePath(tenant.name, namespace, name), name), "name"],
  ["Format", ({ format }) => tag(format), "narrow"],
  ["Size", (table) => bytes(table.size_bytes), "number narrow"],
  ["Changed", (table) => ago(table.updated_at), "number narrow"],
];

export async function tablesPage(view) {
  const { tenant, realm } = view;
  const page = await loadPage(`${realm}/namespaces`, { page_size: NAMESPACES_PER_PAGE });
  const cards = await Promise.all(
    page.items.map(({ name, id }) => namespaceCard({ tenant, namespace: name, namespaceId: id })),
  );
  const create = (kind) =>
    canIn(view, "define") && button("New namespace", () => newNamespace(view), { kind });
  const advice = can("describe")
    ? "Tables live in namespaces. Make one, and load a file into it."
    : "Nothing has been granted to you yet. Ask an admin of this tenant for a grant.";
  return [
    heading(tenant.name, { crumbs: toTenants(), badges: badge(tenant.state), actions: create() }),
    tenant.state !== "active" &&
      notice("warn", `This tenant is ${words(tenant.state)}, so its tables cannot change.`),
    can("describe") && usageOf(tenant),
    cards.length ? cards : card(null, empty("folder", "No namespaces yet", advice, create("primary"))),
    pageTurner(page),
  ];
}

const usageOf = ({ usage: used, quota, template, created_at }) =>
  figures([
    ["Tables", usage(used.tables, quota.max_tables, count)],
    ["Stored", usage(used.size_bytes, quota.max_bytes, bytes)],
    ["Template", template ?? quiet("None")],
    ["Created", ago(created_at)],
  ]);

async function namespaceCard(view) {
  const path = namespacePath(view.tenant.name, view.namespace);
  const page = await api.get(`${path}/tables`, { page_size: FIRST_TABLES });
  const content = [
    page.items.length ? grid(columns(view.tenant), page.items) : padded(quiet("No tables yet.")),
    page.next_page_token && h("div.pager", {}, link(path, "Show all tables")),
  ];
  const title = [icon("folder"), link(path, dotted(view.namespace))];
  return card(title, content, canIn(view, "write") && uploadButton(view, "small"));
}

export async function namespacePage(view) {
  const [{ id, properties }, page] = await Promise.all([api.get(view.path), loadPage(`${view.path}/tables`)]);
  const load = (kind) => canIn(view, "write") && uploadButton({ ...view, namespaceId: id }, kind);
  const advice = "Load a file to make one, or create it from Spark, DuckDB or PyIceberg.";
  const entries = Object.entries(properties);
  return [
    heading(dotted(view.namespace), { crumbs: toTenant(view), badges: tag("namespace"), actions: load() }),
    card(
      null,
      pagedGrid(columns(view.tenant), page, empty("table", "No tables yet", advice, load("primary"))),
    ),
    entries.length > 0 && card("Properties", padded(facts(entries))),
  ];
}

function newNamespace({ tenant, realm }) {
  const changes = changesTo({ tenant });
  ask({
    title: "New namespace",
    fields: field("Name", input("name", { required: true }), "A dot nests it, as in sales.europe."),
    action: "Create namespace",
    async run({ name }) {
      await changes.post(`${realm}/namespaces`, { name: name.split(".") });
      return `Created ${name}.`;
    },
  });
}
