/** The pages above a view's own. */

import { dotted } from "../lib/format.js";
import { namespacePath } from "../lib/paths.js";
import { can } from "../lib/session.js";

export const toTenants = () => (can("list tenants") ? [["/tenants", "Tenants"]] : []);

export const toTenant = ({ tenant, realm }) => (tenant ? [...toTenants(), [realm, tenant.name]] : []);

export const toNamespace = (view) => [
  ...toTenant(view),
  [namespacePath(view.tenant.name, view.namespace), dotted(view.namespace)],
];
