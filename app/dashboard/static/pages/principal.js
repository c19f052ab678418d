/** One principal: its role, its secret and its grants. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { memberPath, pageUrl } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, select } from "../parts/controls.js";
import { roleField, showSecret } from "../parts/credentials.js";
import { toTenant } from "../parts/crumbs.js";
import { announce, ask } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, facts, heading, padded } from "../parts/page.js";
import { ago, code, codes, copyable, quiet, tag } from "../parts/values.js";

const GRACES = [
  [0, "At once"],
  [3600, "In an hour"],
  [86400, "In a day"],
  [604800, "In a week"],
];
const GRANT_ROLES = [
  ["reader", "reader"],
  ["writer", "writer"],
];

export async function principalPage(view) {
  const list = `${view.realm}/principals`;
  const path = memberPath(list, view.name);
  const principal = await api.get(path);
  const subject = { tenant: view.tenant, principal };
  const actions = [
    button("Change role", () => changeRole(subject, path)),
    button("Rotate secret", () => rotate(subject, path)),
    button("Delete", () => remove(subject, path, list)),
  ];
  const details = facts([
    ["Client id", copyable(principal.client_id)],
    ["Created", ago(principal.created_at)],
    ["Last rotated", principal.rotated_at ? ago(principal.rotated_at) : "Never"],
  ]);
  return [
    heading(principal.name, {
      crumbs: [...toTenant(view), [list, "Principals"]],
      badges: tag(principal.role),
      actions,
    }),
    card(null, padded(details)),
    view.tenant && (await grantsCard(subject, view.realm, `${path}/grants`)),
  ];
}

async function grantsCard(subject, realm, path) {
  const changes = changesTo(subject);
  async function revoke({ id }) {
    await changes.remove(memberPath(path, id));
    await announce("Revoked the grant.");
  }
  const columns = [
    ["Namespace", (grant) => dotted(grant.namespace), "name"],
    ["Table", (grant) => grant.table ?? quiet("All, and those in nested namespaces"), "name"],
    ["Role", (grant) => tag(grant.role)],
    ["Sees", limitsOf],
    ["", (grant) => button("Revoke", () => revoke(grant), { kind: "small" }), "number"],
  ];
  const none = empty("key", "No grants", "A grant adds to the role, on one namespace or one table.");
  const add = button("Add a grant", () => addGrant(subject, realm, path), { kind: "small" });
  return card("Grants", pagedGrid(columns, await loadPage(path), none), add);
}

function limitsOf({ filter, columns, masks }) {
  const masked = Object.keys(masks ?? {});
  const limits = [
    filter && h("div", {}, "Rows where ", code(asText(filter))),
    columns && h("div", {}, "Only ", codes(columns)),
    masked.length > 0 && h("div", {}, "Masked: ", codes(masked)),
  ].filter(Boolean);
  return limits.length ? limits : quiet("Everything");
}

async function addGrant(subject, realm, path) {
  const changes = changesTo(subject);
  const namespaces = (await api.all(`${realm}/namespaces`)).map(({ name }) => [name, dotted(name)]);
  ask({
    title: "Add a grant",
    fields: [
      field("Role", select("role", GRANT_ROLES)),
      field("Namespace", select("namespace", namespaces, null, { required: true })),
      field("Table", input("table"), "Leave it empty for the whole namespace."),
    ],
    action: "Grant",
    async run({ role, namespace, table }) {
      await changes.post(path, { role, namespace, table: table || null });
      return "Granted.";
    },
  });
}

function changeRole(subject, path) {
  const { name, role } = subject.principal;
  const changes = changesTo(subject);
  ask({
    title: `Change the role of ${name}`,
    fields: roleField(subject.tenant, role),
    action: "Change role",
    async run(values) {
      // What the page showed must not undo a change that someone has made since.
      if (values.role === role) return "Left the role as it is.";
      return `${name} now has the role ${(await changes.patch(path, values)).role}.`;
    },
  });
}

function rotate(subject, path) {
  const { name } = subject.principal;
  const changes = changesTo(subject);
  ask({
    title: `Rotate the secret of ${name}`,
    fields: field("The old secret ends", select("grace", GRACES), "Its tokens and sessions end with it."),
    action: "Rotate",
    run: ({ grace }) => changes.post(`${path}/rotate`, { grace_seconds: Number(grace) }),
    then: showSecret,
  });
}

function remove(subject, path, list) {
  const { name } = subject.principal;
  const changes = changesTo(subject);
  ask({
    title: `Delete ${name}?`,
    fields: h("p", {}, "Its secret, tokens and sessions stop working at once. This cannot be undone."),
    action: "Delete principal",
    danger: true,
    run: () => changes.remove(path),
    then: () => go(pageUrl(list), { replace: true }),
  });
}
