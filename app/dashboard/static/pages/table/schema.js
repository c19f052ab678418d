/** The schemas that a table has had, each with how it differs from the one before. */

import * as api from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { here } from "../../lib/paths.js";
import { canIn } from "../../lib/session.js";
import { button } from "../../parts/controls.js";
import { grid } from "../../parts/grid.js";
import { card } from "../../parts/page.js";
import { badge, quiet } from "../../parts/values.js";
import { columnsGrid } from "./columns.js";
import { changeColumns } from "./definition.js";
import { changeList } from "./schema-changes.js";

export async function schemaTab(view) {
  const { path, query } = view;
  const schemas = await api.all(`${path}/schemas`);
  const shown =
    schemas.find(({ schema_id }) => String(schema_id) === query.schema) ?? schemas.find((s) => s.current);
  const version = ({ schema_id, current }) => [
    h("a", { id: `schema-${schema_id}`, href: here({ schema: schema_id }) }, `Schema ${schema_id}`),
    current && h("div", {}, badge("current")),
  ];
  const changes = (schema, index) =>
    index + 1 < schemas.length
      ? changeList(schema.changes)
      : quiet(`Starts with ${plural(schema.columns.length, "column")}`);
  const columns = [
    ["Version", version, "narrow"],
    ["Changes", changes, "prose"],
  ];
  return h(
    "div.columns",
    {},
    card("History", grid(columns, schemas, { isSelected: (schema) => schema === shown })),
    card(
      `Columns of schema ${shown.schema_id}`,
      columnsGrid(shown),
      shown.current &&
        canIn(view, "define") &&
        button("Change columns", () => changeColumns(view), { kind: "small" }),
    ),
  );
}
