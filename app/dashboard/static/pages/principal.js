/** One principal: its role, its secret and its grants. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { memberPath, pageUrl } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { isMe } from "../lib/session.js";
import { button, checkbox } from "../parts/controls.js";
import { askToRotate, roleField, showSecret } from "../parts/credentials.js";
import { toTenant } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { notice } from "../parts/feedback.js";
import { card, facts, heading, padded } from "../parts/page.js";
import { ago, copyable, tag } from "../parts/values.js";
import { grantsCard } from "./grants.js";

export async function principalPage(view) {
  const list = `${view.realm}/principals`;
  const path = memberPath(list, view.name);
  const principal = await api.get(path);
  const subject = { tenant: view.tenant, principal };
  const actions = [
    button("Change role", () => changeRole(subject, path, list)),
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

/** Whoever would lock themselves, or everyone, out of the tenant must say that they mean it. */
async function lockOutWarning({ tenant, principal }, list) {
  const isAdmin = ({ role }) => role === "admin";
  const isOnlyAdmin = isAdmin(principal) && (await api.all(list)).filter(isAdmin).length === 1;
  const warnings = [
    isMe(tenant, principal) && "You are signed in with this principal. ",
    isOnlyAdmin &&
      "It is the tenant's only admin. Without one, only the operator or a provisioner can manage its principals.",
  ].filter(Boolean);
  return (
    warnings.length > 0 && [
      notice("warn", warnings),
      checkbox("understood", "I understand", { required: true }),
    ]
  );
}

async function changeRole(subject, path, list) {
  const { name, role } = subject.principal;
  const changes = changesTo(subject);
  ask({
    title: `Change the role of ${name}`,
    fields: [
      roleField(subject.tenant, role),
      ["admin", "operator"].includes(role) && (await lockOutWarning(subject, list)),
    ],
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
  askToRotate({ name, path, subject, hint: "Its tokens and sessions end with it.", then: showSecret });
}

async function remove(subject, path, list) {
  const { name } = subject.principal;
  const changes = changesTo(subject);
  ask({
    title: `Delete ${name}?`,
    fields: [
      h("p", {}, "Its secret, tokens and sessions stop working at once. This cannot be undone."),
      await lockOutWarning(subject, list),
    ],
    action: "Delete principal",
    danger: true,
    run: () => changes.remove(path),
    then: () => go(pageUrl(list), { replace: true }),
  });
}
