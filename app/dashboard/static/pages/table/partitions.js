/** How a table is partitioned, and how its files spread over the partitions. */

import * as api from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { bytes, count, plural } from "../../lib/format.js";
import { here } from "../../lib/paths.js";
import { canIn } from "../../lib/session.js";
import { button } from "../../parts/controls.js";
import { empty } from "../../parts/feedback.js";
import { grid, longGrid } from "../../parts/grid.js";
import { card, later } from "../../parts/page.js";
import { badge, bar, codes, pairs, quiet } from "../../parts/values.js";
import { changePartitioning } from "./definition.js";

// Every file is fetched to be counted, so a larger table waits to be asked.
const FILES_LISTED_UNASKED = 20000;

const SPEC_COLUMNS = [
  ["Version", ({ spec_id }) => `Spec ${spec_id}`, "narrow"],
  ["New files are partitioned by", (spec) => codes(spec.partition_by)],
  ["", ({ current }) => current && badge("current"), "number"],
];

export async function partitionsTab(view) {
  const specs = await api.all(`${view.path}/partition-specs`);
  return [
    card(
      "Partitioning",
      grid(SPEC_COLUMNS, specs),
      canIn(view, "define") &&
        button("Change partitioning", () => changePartitioning(view), { kind: "small" }),
    ),
    canIn(view, "read") && later(partitionsCard(view)),
  ];
}

async function partitionsCard({ table, path, query }) {
  if (table.file_count > FILES_LISTED_UNASKED && !query.all) {
    const advice = `Counting its partitions fetches a list of all ${count(table.file_count)} files.`;
    const go = h("a.button", { href: here({ all: "yes" }) }, "Count them");
    return card("Partitions", empty("folder", "This table is large", advice, go));
  }
  const partitions = partitionsOf((await api.post(`${path}/plan`, {})).files);
  if (!partitions.length)
    return card("Partitions", empty("folder", "No files yet", "Partitions appear as rows are written."));
  const largest = partitions.reduce((most, { size }) => Math.max(most, size), 1);
  const columns = [
    [
      "Partition",
      ({ values }) => (Object.keys(values).length ? pairs(values) : quiet("Unpartitioned")),
      "prose",
    ],
    ["Files", ({ files }) => count(files), "number"],
    ["Rows", ({ rows }) => count(rows), "number"],
    ["Size", ({ size }) => bytes(size), "number"],
    ["", ({ size }) => bar(size / largest, "Size beside the largest partition"), "narrow"],
  ];
  return card(plural(partitions.length, "partition"), longGrid(columns, partitions));
}

function partitionsOf(files) {
  const groups = Map.groupBy(files, (file) => JSON.stringify(file.partition));
  const total = (group, name) => group.reduce((sum, file) => sum + file[name], 0);
  return [...groups.keys()].sort(new Intl.Collator("en", { numeric: true }).compare).map((key) => {
    const group = groups.get(key);
    return {
      values: group[0].partition,
      files: group.length,
      rows: total(group, "row_count"),
      size: total(group, "size_bytes"),
    };
  });
}
