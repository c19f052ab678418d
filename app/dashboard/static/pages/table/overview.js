import { h } from "../../lib/dom.js";
import { bytes, count } from "../../lib/format.js";
import { canIn } from "../../lib/session.js";
import { card, facts, figures, padded } from "../../parts/page.js";
import { ago, codes, copyable, link, moment, quiet } from "../../parts/values.js";
import { DEFAULT_LIMIT } from "../../query/fields.js";
import { columnsGrid } from "./columns.js";

export async function overviewTab(view) {
  const { table, path } = view;
  const preview =
    canIn(view, "read") &&
    (table.snapshot_id || table.restricted) &&
    link(`${path}/query`, "Preview rows", { limit: DEFAULT_LIMIT });
  const columns = card("Columns", columnsGrid(table), preview);
  if (table.restricted) return columns;
  const properties = Object.entries(table.properties);
  const details = facts([
    ["Format", `${table.format}, version ${table.format_version}`],
    ["Partitioned by", codes(table.partition_by)],
    ["Sorted by", codes(table.sort_by)],
    ["Snapshot", table.snapshot_id ? link(`${path}/snapshots`, table.snapshot_id) : quiet("None yet")],
    table.earliest_as_of && ["History from", [moment(table.earliest_as_of), " UTC"]],
    ["Location", copyable(table.location)],
  ]);
  return [
    figures([
      ["Rows", table.row_count === null ? quiet("Only a query can tell") : count(table.row_count)],
      ["Files", count(table.file_count)],
      ["Size", bytes(table.size_bytes)],
      ["Changed", ago(table.updated_at)],
    ]),
    h(
      "div.columns",
      {},
      columns,
      h(
        "div.stack",
        {},
        card("Details", padded(details)),
        properties.length > 0 && card("Properties", padded(facts(properties))),
      ),
    ),
  ];
}
