/** Choosing a role, and showing a secret. */

import { h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { field, select } from "./controls.js";
import { tell } from "./dialog.js";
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

/** The page is refreshed only afterwards: whoever rotates their own secret is signed out by that. */
export function showSecret({ name, client_id, client_secret }) {
  const dialog = tell(
    `The secret of ${name}`,
    notice("warn", "Copy it now. It is shown only this once."),
    facts([
      ["Client id", copyable(client_id)],
      ["Client secret", copyable(client_secret)],
    ]),
    h("small", {}, "The secret signs in here, and is the bearer token for the API."),
  );
  dialog.addEventListener("close", refresh);
}
