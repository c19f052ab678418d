/** A table's history: the chart, the chosen snapshot, and the list. */

import * as api from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { bytes, count } from "../../lib/format.js";
import { memberPath } from "../../lib/paths.js";
import { canIn } from "../../lib/session.js";
import { switcher } from "../../parts/controls.js";
import { empty } from "../../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../../parts/grid.js";
import { card } from "../../parts/page.js";
import { uploadButton } from "../../upload/dialog.js";
import { badge, code, moment, tag } from "../../parts/values.js";
import { MEASURES, chart, operation, snapshotUrl } from "./chart.js";
import { snapshotCard } from "./snapshot.js";

const ROLLBACKS_SHOWN = 10;

const snapshotLink = (snapshot_id) => h("a", { href: snapshotUrl({ snapshot_id }) }, code(snapshot_id));

// Iceberg makes no snapshot of a rollback.
const ROLLBACK_COLUMNS = [
  ["Rolled back (UTC)", ({ at }) => moment(at)],
  ["From snapshot", ({ from_snapshot_id }) => snapshotLink(from_snapshot_id)],
  ["To snapshot", ({ to_snapshot_id }) => snapshotLink(to_snapshot_id)],
];

export async function snapshotsTab(view) {
  const { table, path, query } = view;
  const [page, refs, rollbacks] = await Promise.all([
    loadPage(`${path}/snapshots`),
    api.all(`${path}/refs`),
    api.get(`${path}/rollbacks`, { page_size: ROLLBACKS_SHOWN }),
  ]);
  const snapshots = page.items;
  if (!snapshots.length) {
    const advice = "Each write makes a snapshot, which you can query, compare and roll back to.";
    return card(
      null,
      empty("history", "No snapshots yet", advice, canIn(view, "write") && uploadButton(view, "primary")),
    );
  }
  const selected = await chosen(view, snapshots);
  const labels = ({ snapshot_id }) => [
    snapshot_id === table.snapshot_id && badge("current"),
    refs.filter((ref) => ref.snapshot_id === snapshot_id && ref.name !== "main").map((ref) => tag(ref.name)),
  ];
  const opener = (snapshot) =>
    h("a", { href: snapshotUrl(snapshot), onclick: () => scrollTo(0, 0) }, moment(snapshot.committed_at));
  const columns = [
    ["Committed (UTC)", opener],
    ["Snapshot", (snapshot) => h("span.row", {}, code(snapshot.snapshot_id), labels(snapshot))],
    ["Operation", (snapshot) => operation(snapshot.operation)],
    ["Rows", (snapshot) => count(snapshot.total_rows), "number"],
    ["Files", (snapshot) => count(snapshot.total_files), "number"],
    ["Size", (snapshot) => bytes(snapshot.total_bytes), "number"],
  ];
  // Delete files hide the number of rows.
  const usual = snapshots.some((snapshot) => snapshot.total_rows === null) ? "size" : "rows";
  const measure = MEASURES.has(query.measure) ? query.measure : usual;
  const measures = switcher(
    "measure",
    [...MEASURES].map(([key, { name }]) => [key, name]),
    measure,
  );
  return [
    card("History", chart(snapshots, selected, MEASURES.get(measure)), measures),
    snapshotCard(view, selected, snapshots, labels(selected)),
    rollbacks.items.length > 0 && card("Latest rollbacks", grid(ROLLBACK_COLUMNS, rollbacks.items)),
    card(null, pagedGrid(columns, page, null, { isSelected: (snapshot) => snapshot === selected })),
  ];
}

/** The one that the address names, which may be on another page. */
function chosen({ table, path, query }, snapshots) {
  const id = query.snapshot ?? table.snapshot_id;
  const listed = snapshots.find((snapshot) => snapshot.snapshot_id === id);
  return listed ?? (query.snapshot ? api.get(memberPath(`${path}/snapshots`, id)) : snapshots[0]);
}
