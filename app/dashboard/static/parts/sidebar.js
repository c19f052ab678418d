/** The links to every page that the role may open, and who is signed in. */

import { h } from "../lib/dom.js";
import { named } from "../lib/format.js";
import { ROOT, pageUrl, tenantPath } from "../lib/paths.js";
import { currentPath, go, match } from "../lib/router.js";
import { can, me, signOut } from "../lib/session.js";
import { setTheme, theme } from "../lib/theme.js";
import { button, select } from "./controls.js";
import { icon } from "./icons.js";

const THEMES = [
  ["system", "System theme"],
  ["light", "Light theme"],
  ["dark", "Dark theme"],
];

// Each is its path, name, icon, and the permission or the test that it needs.
const ACROSS_TENANTS = [
  ["/tenants", "Tenants", "tenants", "list tenants"],
  ["/query", "Query", "search", "read across tenants"],
  ["/sources", "Sources", "database", "operate"],
  ["/templates", "Templates", "template", "list tenants"],
  ["/jobs", "Jobs", "jobs", "list tenants"],
  ["/principals", "Principals", "key", "operate"],
  ["/webhooks", "Webhooks", "webhook", "operate"],
  ["/audit", "Audit log", "audit", "operate"],
  ["/dropped", "Dropped tenants", "dropped", "provision"],
];
const IN_TENANT = [
  ["", "Tables", "table"],
  ["/sql", "SQL", "sql", () => can("read") || me.grants.length > 0],
  [
    "/ingestion",
    "Ingestion",
    "ingestion",
    () => can("describe") || me.grants.some((grant) => grant.table === null),
  ],
  ["/jobs", "Jobs", "jobs"],
  ["/principals", "Principals", "key", "administer"],
  ["/audit", "Audit log", "audit", "administer"],
  ["/erasures", "Erasures", "eraser", "administer"],
  ["/dropped", "Dropped tables", "dropped", "administer"],
  ["/settings", "Settings", "settings"],
];

export const brand = () => [h("img", { src: `${ROOT}/ui/static/logo.svg`, alt: "" }), "Lakeward"];

function group(title, base, entries, isOpen) {
  const offered = entries.filter(([, , , need]) => !need || (typeof need === "string" ? can(need) : need()));
  const current = isOpen && offered.findLast(([path]) => `${currentPath()}/`.startsWith(`${base}${path}/`));
  const item = ([path, name, symbol]) =>
    h(
      "a",
      { href: pageUrl(base + path), "aria-current": path === current?.[0] && "page" },
      icon(symbol),
      name,
    );
  return h("nav", { "aria-label": title }, h("h2", {}, title), offered.map(item));
}

function account() {
  const leave = async () => {
    await signOut();
    await go(pageUrl("/"));
  };
  const onchange = (event) => setTheme(event.target.value);
  return h(
    "footer",
    {},
    h("a", { href: `${ROOT}/docs` }, icon("book"), "API reference"),
    select("theme", THEMES, theme(), { "aria-label": "Theme", onchange }),
    h(
      "div.account",
      {},
      h("div", {}, h("strong", {}, named(me.name)), h("small", {}, `Role: ${me.role}`)),
      button("Sign out", leave, { kind: "small" }),
    ),
  );
}

export function sidebar() {
  const tenant = me.tenant ?? match("/tenants/:tenant(/.*)?")?.tenant;
  const toggle = () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true"));
  const menu = h(
    "button.plain.menu",
    { "aria-label": "Menu", "aria-expanded": "false", onclick: toggle },
    icon("menu"),
  );
  return h(
    "aside.sidebar",
    {},
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the content"),
    h("header", {}, h("a.brand", { href: pageUrl("/") }, brand()), menu),
    h(
      "div.links",
      {},
      tenant && group(tenant, tenantPath(tenant), IN_TENANT, true),
      can("list tenants") && group("All tenants", "", ACROSS_TENANTS, !tenant),
      account(),
    ),
  );
}
