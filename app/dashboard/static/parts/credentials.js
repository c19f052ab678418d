/** Choosing a role, and rotating and showing a secret. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { checkbox, field, select } from "./controls.js";
import { ask, closer, open } from "./dialog.js";
import { notice } from "./feedback.js";
import { facts } from "./page.js";
import { copyable } from "./values.js";

const IN_TENANT = {
  reader: "reads every table",
  writer: "also creates and changes tables",
  admin: "also manages principals",
  none: "has only what it is granted",
};
const ACROSS_TENANTS = {
  analyst: "reads every tenant",
  provisioner: "makes tenants and tables, and reads no rows",
  metrics: "reads /metrics",
  operator: "does everything",
};
const GRACES = [
  [0, "At once"],
  [3600, "In an hour"],
  [86400, "In a day"],
  [604800, "In a week"],
];

export function roleField(tenant, chosen) {
  const roles = Object.entries(tenant ? IN_TENANT : ACROSS_TENANTS);
  return field(
    "Role",
    select(
      "role",
      roles.map(([role, meaning]) => [role, `${role}: ${meaning}`]),
      chosen,
    ),
  );
}

/** `then` gets the answer, which has the new secret. */
export function askToRotate({ name, path, subject, hint, then }) {
  const changes = changesTo(subject);
  ask({
    title: `Rotate the secret of ${name}`,
    fields: field("The old secret ends", select("grace", GRACES), hint),
    action: "Rotate",
    run: ({ grace }) => changes.post(`${path}/rotate`, { grace_seconds: Number(grace) }),
    then,
  });
}

/**
 * It closes only once the visitor says that the secrets are copied, and not on Escape or a stray Enter.
 * The page is refreshed only afterwards: whoever rotates their own secret is signed out by that.
 */
export function showOnce(title, secrets, hint) {
  const done = closer("Done", { class: "primary", disabled: true });
  const content = h(
    "div.stack",
    {},
    notice("warn", "Copy it now. It is shown only this once."),
    facts(secrets.map(([name, secret]) => [name, copyable(secret)])),
    h("small", {}, hint),
    checkbox(null, "I have copied the secret", {
      onchange: ({ target }) => (done.disabled = !target.checked),
    }),
    h("div.buttons", {}, done),
  );
  const onkeydown = (event) => event.key === "Escape" && event.preventDefault();
  open(title, content, { closedby: "none", onkeydown }).addEventListener("close", refresh);
}

export const showSecret = ({ name, client_id, client_secret }) =>
  showOnce(
    `The secret of ${name}`,
    [
      ["Client id", client_id],
      ["Client secret", client_secret],
    ],
    "The secret signs in here, and is the bearer token for the API.",
  );
