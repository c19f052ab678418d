/** A query's rows, and how many files it did not have to read. */

import { h } from "../lib/dom.js";
import { count, named, percent, plural } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { empty } from "../parts/feedback.js";
import { longGrid } from "../parts/grid.js";
import { bar, quiet } from "../parts/values.js";

const ROWS_PER_PAGE = 100;

export function pruning(read, total, verb) {
  if (!total) return quiet(`${verb} ${plural(read, "file")}.`);
  const pruned = Math.max(total - read, 0);
  return h(
    "div.pruning",
    {},
    h(
      "p",
      {},
      h("strong", {}, `${count(pruned)} of ${plural(total, "file")} pruned`),
      quiet(` (${percent(pruned / total)}). ${verb} ${count(read)}.`),
    ),
    bar(pruned / total, "Files pruned"),
  );
}

export const isNumeric = ({ type }) => /^(int|float|decimal)/.test(type);

const cell = (value) =>
  value === null ? h("span.quiet", {}, h("i", {}, "null")) : h("span", {}, asText(value));

/** A grid's column for one of a result. */
export const valueColumn = (column) => [
  [h("strong", {}, named(column.name)), h("small", {}, column.type)],
  (row) => cell(row[column.name]),
  isNumeric(column) ? "value number" : "value",
];

export function rowsGrid({ columns, rows }) {
  if (!rows.length)
    return empty("search", "No rows match", "Loosen the filter, or try another point in time.");
  return longGrid(columns.map(valueColumn), rows, ROWS_PER_PAGE);
}
