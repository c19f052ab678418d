/** The fields that a query of one table and a query across tenants share. */

import { h } from "../lib/dom.js";
import { field, input } from "../parts/controls.js";

export const DEFAULT_LIMIT = 100;
const MAX_LIMIT = 10000;

export function filterField(value, columns = [], label = "Filter") {
  const example = JSON.stringify({ [columns[0]?.name ?? "id"]: { $ne: null } }).replaceAll(":", ": ");
  const box = h(
    "textarea",
    { id: "filter", name: "filter", placeholder: example, spellcheck: "false" },
    value,
  );
  return field(
    label,
    box,
    "MongoDB's syntax: $eq $ne $gt $gte $lt $lte $in $nin $exists $regex $not $and $or $nor.",
  );
}

export const textField = (values, name, label, placeholder, attributes) =>
  field(label, input(name, { id: name, value: values[name], placeholder, ...attributes }));

export const shapeFields = (values) => [
  textField(values, "select", "Columns", "All"),
  textField(values, "group_by", "Group by", "country, city"),
  textField(values, "aggregate", "Aggregates", "count(*), sum(amount)"),
  textField(values, "sort", "Sort by", "-count, city"),
  textField({ limit: DEFAULT_LIMIT, ...values }, "limit", "Limit", null, {
    type: "number",
    min: 0,
    max: MAX_LIMIT,
    required: true,
  }),
];
