/** One query over the same table in many tenants. */

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { tenantPath } from "../lib/paths.js";
import { field, timeInput } from "../parts/controls.js";
import { notice } from "../parts/feedback.js";
import { longGrid } from "../parts/grid.js";
import { heading } from "../parts/page.js";
import { link, quiet } from "../parts/values.js";
import { filterField, shapeFields, textField } from "../query/fields.js";
import { listOf, requestOf } from "../query/request.js";
import { workbench } from "../query/workbench.js";

const REASONS = {
  no_table: "It has no such table",
  suspended: "It is suspended",
  no_snapshot: "The table had no rows yet",
};
const SKIPPED_COLUMNS = [
  ["Tenant", ({ tenant }) => link(tenantPath(tenant), tenant)],
  ["Reason", ({ reason }) => REASONS[reason] ?? reason],
];

export function fleetQueryPage(view) {
  const { query } = view;
  const fields = [
    h(
      "div.fields.roomy",
      {},
      textField(query, "namespace", "Namespace", "sales", { required: true }),
      textField(query, "table", "Table", "orders", { required: true }),
      textField(query, "tenants", "Tenants", "All"),
      field("As of (UTC)", timeInput("as_of", { id: "as_of", value: query.as_of })),
    ),
    filterField(query.filter),
    h("div.fields", {}, shapeFields(query)),
  ];
  return [
    heading("Query across tenants", { about: "Rows gain the column _tenant, to filter and group by." }),
    workbench(view, { path: "/query", name: query.table, fields, requestOf: fleetRequestOf, notesOn }),
  ];
}

const fleetRequestOf = (values) => ({
  ...requestOf(values),
  namespace: values.namespace?.split("."),
  table: values.table,
  tenants: listOf(values.tenants),
});

const notesOn = ({ stats, skipped, missing_columns }) => [
  quiet(`Read from ${count(stats.tenants_scanned)} of ${plural(stats.tenants_total, "tenant")}.`),
  missing_columns.map(({ column, tenants }) =>
    notice("warn", `${column} is missing in ${plural(tenants, "tenant")}, and reads as null there.`),
  ),
  skipped.length > 0 &&
    h(
      "details",
      {},
      h("summary", {}, `${plural(skipped.length, "tenant")} skipped`),
      longGrid(SKIPPED_COLUMNS, skipped),
    ),
];
