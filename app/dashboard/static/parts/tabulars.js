/** Lists a namespace's tables and views together, and renames either. */

import * as api from "../lib/api.js";
import { dotted } from "../lib/format.js";
import { namespacePath, pageUrl } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { canIn } from "../lib/session.js";
import { field, nameOf, input, select } from "./controls.js";
import { ask } from "./dialog.js";
import { toast } from "./feedback.js";

export async function tabularsOf(tenant, namespace) {
  const path = namespacePath(tenant.name, namespace);
  const [tables, views] = await Promise.all([api.all(`${path}/tables`), api.all(`${path}/views`)]);
  return [...tables, ...views.map((view) => ({ ...view, isView: true }))];
}

export const namespaceOptions = async (realm) =>
  (await api.all(`${realm}/namespaces`)).map(({ name }) => [name, dotted(name)]);

/** `pathOf` gives the address from a tenant's name, a namespace and a name. */
export async function rename({ tenant, realm, namespace, path }, changes, name, pathOf) {
  const namespaces = await namespaceOptions(realm);
  const open = namespaces.filter(([one]) => one === namespace || canIn({ tenant, namespace: one }, "define"));
  ask({
    title: `Rename ${name}`,
    fields: [
      field(
        "Name",
        input("name", { value: name, required: true }),
        "Queries that use the old name will fail.",
      ),
      field("Namespace", select("namespace", open, namespace)),
    ],
    action: "Rename",
    run: (values) => changes.patch(path, { name: nameOf(values), namespace: values.namespace }),
    then(renamed) {
      toast(`Renamed ${name} to ${dotted(renamed.namespace)}.${renamed.name}.`);
      return go(pageUrl(pathOf(tenant.name, renamed.namespace, renamed.name)), { replace: true });
    },
  });
}
