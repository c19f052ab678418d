/** A tenant's namespaces with their first tables, and one namespace with all of its tables. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { bytes, count, dotted, words } from "../lib/format.js";
import { namespacePath, pageUrl, tablePath, viewPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { can, canIn } from "../lib/session.js";
import { button, field, input, invalid } from "../parts/controls.js";
import { toTenant, toTenants } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { empty, notice, toast } from "../parts/feedback.js";
import { grid, loadPage, longGrid, pageTurner, pagedGrid } from "../parts/grid.js";
import { icon } from "../parts/icons.js";
import { card, facts, figures, heading, padded } from "../parts/page.js";
import { uploadButton } from "../upload/dialog.js";
import { ago, badge, link, quiet, tag, usage } from "../parts/values.js";
import { newTable } from "./table/definition.js";
import { newView } from "./view.js";

const NAMESPACES_PER_PAGE = 10;
const FIRST_TABLES = 15;

const columns = (tenant) => [
  [
    "Name",
    ({ namespace, name, format }) =>
      link((format ? tablePath : viewPath)(tenant.name, namespace, name), name),
    "name",
  ],
  ["Format", ({ format }) => tag(format ?? "view"), "narrow"],
  ["Size", ({ format, size_bytes }) => format && bytes(size_bytes), "number narrow"],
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
  const first = (kind) => api.get(`${path}/${kind}`, { page_size: FIRST_TABLES });
  const pages = await Promise.all([first("tables"), first("views")]);
  const items = pages.flatMap((page) => page.items);
  const content = [
    items.length ? grid(columns(view.tenant), items) : padded(quiet("No tables yet.")),
    pages.some((page) => page.next_page_token) && h("div.pager", {}, link(path, "Show all tables")),
  ];
  const create = canIn(view, "define") && button("New table", () => newTable(view), { kind: "small" });
  const title = [icon("folder"), link(path, dotted(view.namespace))];
  return card(title, content, create, canIn(view, "write") && uploadButton(view, "small"));
}

export async function namespacePage(view) {
  const [{ id, properties }, page, views] = await Promise.all([
    api.get(view.path),
    loadPage(`${view.path}/tables`),
    api.all(`${view.path}/views`),
  ]);
  const scope = { ...view, namespaceId: id };
  const load = (kind) => canIn(view, "write") && uploadButton(scope, kind);
  const actions = [
    load(),
    canIn(view, "define") && [
      button("New table", () => newTable(scope)),
      button("New view", () => newView(scope)),
      button("Drop", () => dropNamespace(scope)),
    ],
  ];
  const advice = "Load a file to make one, define it here, or create it from Spark, DuckDB or PyIceberg.";
  const entries = Object.entries(properties);
  return [
    heading(dotted(view.namespace), { crumbs: toTenant(view), badges: tag("namespace"), actions }),
    card(
      null,
      pagedGrid(columns(view.tenant), page, empty("table", "No tables yet", advice, load("primary"))),
    ),
    views.length > 0 && card("Views", longGrid(columns(view.tenant), views)),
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
      const levels = name.split(".").map((level) => level.trim());
      if (levels.includes("")) throw invalid("name", "Give it a name, and one on each side of a dot.");
      await changes.post(`${realm}/namespaces`, { name: levels });
      return `Created ${levels.join(".")}.`;
    },
  });
}

function dropNamespace(view) {
  const name = dotted(view.namespace);
  const changes = changesTo(view);
  ask({
    title: `Drop ${name}?`,
    fields: h("p", {}, "It must have no tables, views or nested namespaces. The grants on it go with it."),
    action: "Drop namespace",
    danger: true,
    run: () => changes.remove(view.path),
    then() {
      toast(`Dropped ${name}.`);
      return go(pageUrl(view.realm), { replace: true });
    },
  });
}
