/** A tenant's tables, views and columns, each of which can be put into the query. */

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dotted, named } from "../lib/format.js";
import { tablePath, viewPath } from "../lib/paths.js";
import { button } from "../parts/controls.js";
import { later } from "../parts/page.js";
import { tabularsOf } from "../parts/tabulars.js";
import { quiet, tag } from "../parts/values.js";

const OPEN_AT_FIRST = 3;
// Those that people name columns and tables after.
const KEYWORDS =
  /^(all|and|as|case|default|distinct|end|from|group|in|is|join|left|limit|not|null|on|or|order|right|select|table|to|union|user|values|when|where|with)$/i;

const identifier = (name) =>
  /^[a-z_]\w*$/i.test(name) && !KEYWORDS.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;

export const sqlName = (namespace, name) => [...namespace.split("\x1f"), name].map(identifier).join(".");

/** Its content is fetched when it is first opened. */
function branch(summary, load, open) {
  const content = h("div");
  const ontoggle = () => content.hasChildNodes() || fill(content, later(load()));
  return h("details", { open, ontoggle }, h("summary", {}, summary), content);
}

export function schemaBrowser(tenant, namespaces, insert) {
  const inserter = (content, text) => button(content, () => insert(text), { kind: "plain insert" });

  async function columnsOf({ namespace, name, isView }) {
    const { columns } = await api.get((isView ? viewPath : tablePath)(tenant.name, namespace, name));
    const column = (one) =>
      inserter([h("span", {}, named(one.name)), h("small", {}, one.type)], identifier(one.name));
    return [inserter("Insert its name", sqlName(namespace, name)), columns.map(column)];
  }

  async function tablesOf(namespace) {
    const found = await tabularsOf(tenant, namespace);
    const table = (one) =>
      branch([named(one.name), one.isView && tag("view")], () => columnsOf(one), found.length === 1);
    return found.length ? found.map(table) : quiet("No tables");
  }

  const isFew = namespaces.length <= OPEN_AT_FIRST;
  const branches = namespaces.map(([name]) =>
    branch(h("strong", {}, dotted(name)), () => tablesOf(name), isFew),
  );
  return h("div.schema-browser", {}, branches.length ? branches : quiet("No tables yet"));
}
