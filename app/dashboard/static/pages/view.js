/** One view: its query and its columns. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { namespacePath, pageUrl, viewPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { canIn } from "../lib/session.js";
import { button, field, input, nameOf, select } from "../parts/controls.js";
import { toNamespace } from "../parts/crumbs.js";
import { ask } from "../parts/dialog.js";
import { toast } from "../parts/feedback.js";
import { card, heading, padded } from "../parts/page.js";
import { rename } from "../parts/tabulars.js";
import { quiet, tag } from "../parts/values.js";
import { sqlName } from "../sql/browser.js";
import { sqlUrl } from "./sql.js";
import { columnsGrid } from "./table/columns.js";

const queryField = (sql) =>
  field(
    "Query",
    h("textarea.sql", { name: "sql", required: true, spellcheck: "false" }, sql),
    "One SELECT in Spark SQL. A table that is named without a namespace is in the view's.",
  );

/** The server takes no view's id as a condition, so each change looks first. */
function changesToView(tenant, path, id) {
  const changes = changesTo({ tenant });
  const checked =
    (method) =>
    async (...request) => {
      if ((await api.get(path)).id !== id)
        throw new Error("This is now another view of the same name. Reload the page.");
      return changes[method](...request);
    };
  return { put: checked("put"), patch: checked("patch"), remove: checked("remove") };
}

export async function viewPage(view) {
  const { tenant, realm, namespace, name } = view;
  const path = viewPath(tenant.name, namespace, name);
  const stored = await api.get(path);
  const scope = { ...view, path, table: stored };
  const changes = () => changesToView(tenant, path, stored.id);
  const actions = [
    canIn(scope, "read") &&
      h(
        "a.button",
        { href: sqlUrl(realm, `SELECT * FROM ${sqlName(namespace, name)} LIMIT 100`) },
        "Query it",
      ),
    canIn(scope, "define") && [
      button("Change query", () => changeQuery(changes(), path, stored)),
      button("Rename", () => rename(scope, changes(), name, viewPath)),
      button("Drop", () => drop(changes(), scope)),
    ],
  ];
  const text = stored.sql
    ? h("pre", {}, stored.sql)
    : quiet("Its query is not shown, or is not in Spark's dialect.");
  return [
    heading(name, { crumbs: toNamespace(view), badges: tag("view"), actions }),
    h("div.columns", {}, card("Query", padded(text)), card("Columns", columnsGrid(stored))),
  ];
}

/** With `namespaces`, the visitor chooses among them. */
export function newView({ tenant, namespace, namespaceId }, sql = "", namespaces = null) {
  const changes = changesTo({ tenant, namespaceId });
  ask({
    title: "New view",
    fields: [
      field("Name", input("name", { required: true })),
      namespaces && field("Namespace", select("namespace", namespaces, namespace)),
      queryField(sql),
    ],
    action: "Create view",
    wide: true,
    run: (values) =>
      changes.post(`${namespacePath(tenant.name, values.namespace ?? namespace)}/views`, {
        name: nameOf(values),
        sql: values.sql,
      }),
    then: (made) => go(pageUrl(viewPath(tenant.name, made.namespace, made.name))),
  });
}

function changeQuery(changes, path, { name, sql }) {
  ask({
    title: `Change the query of ${name}`,
    fields: queryField(sql),
    action: "Save",
    wide: true,
    async run(values) {
      // The call replaces the properties.
      const { properties } = await api.get(path);
      await changes.put(path, { sql: values.sql, properties });
      return "Saved the query.";
    },
  });
}

function drop(changes, { tenant, namespace, name, path }) {
  ask({
    title: `Drop ${name}?`,
    fields: h(
      "p",
      {},
      "Queries that use it will fail. Its tables stay, and an admin can restore it for some days.",
    ),
    action: "Drop view",
    danger: true,
    run: () => changes.remove(path),
    then() {
      toast(`Dropped ${name}.`);
      return go(pageUrl(namespacePath(tenant.name, namespace)), { replace: true });
    },
  });
}
