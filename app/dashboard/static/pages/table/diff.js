/** What differs between two snapshots. */

import * as api from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { bytes, count, plural, signed } from "../../lib/format.js";
import { longGrid } from "../../parts/grid.js";
import { figures } from "../../parts/page.js";
import { badge, code, pairs, quiet } from "../../parts/values.js";
import { changeList } from "./schema-changes.js";

const FILES_PER_PAGE = 10;
const FILE_COLUMNS = [
  ["", (file) => badge(file.change)],
  ["File", (file) => h("span", { title: file.path }, code(file.path.split("/").at(-1))), "prose"],
  ["Partition", (file) => pairs(file.partition)],
  ["Rows", (file) => count(file.row_count), "number"],
  ["Size", (file) => bytes(file.size_bytes), "number"],
];

const amount = (files) => [
  count(files.length),
  files.length > 0 && quiet(` (${bytes(files.reduce((sum, file) => sum + file.size_bytes, 0))})`),
];

export const diffOf = async (path, from, to) => shownDiff(await api.get(`${path}/diff`, { from, to }));

const rows = (known) => (known === null ? quiet("Only a query can tell") : count(known));

/** `titles` name the number of rows on each side. */
export function shownDiff(diff, titles = ["Rows before", "Rows after"]) {
  const files = [
    ...diff.added_files.map((file) => ({ ...file, change: "added" })),
    ...diff.removed_files.map((file) => ({ ...file, change: "removed" })),
  ];
  return [
    figures([
      [titles[0], rows(diff.from_row_count)],
      [
        titles[1],
        [
          rows(diff.to_row_count),
          Boolean(diff.row_count_change) && quiet(` (${signed(diff.row_count_change)})`),
        ],
      ],
      ["Files added", amount(diff.added_files)],
      ["Files removed", amount(diff.removed_files)],
    ]),
    diff.row_count_change === 0 &&
      files.length > 0 &&
      quiet("The number of rows is the same, but their files are not, so their values may differ."),
    diff.schema_changes.length > 0 && changeList(diff.schema_changes),
    files.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `List ${plural(files.length, "file")}`),
        longGrid(FILE_COLUMNS, files, FILES_PER_PAGE),
      ),
  ];
}
