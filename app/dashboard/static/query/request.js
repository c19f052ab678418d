/** Turns the query form's text into a request for the API. */

import { parse } from "../lib/json.js";
import { invalid, momentOf } from "../parts/controls.js";

// A name is bare, or in double quotes if it holds a comma or a bracket.
const QUOTED = String.raw`"(?:[^"]|"")*"`;
const LIST_ITEM = new RegExp(`(?:${QUOTED}|[^,])+`, "g");
const AGGREGATE = new RegExp(String.raw`^(\w+)\s*\(\s*(${QUOTED}|[^()]*?)\s*\)(?:\s+as\s+(.+))?$`, "i");

const unquoted = (text) =>
  text.replace(/^(-?)"(.*)"$/s, (_, sign, name) => sign + name.replaceAll('""', '"'));

const items = (text = "") => (text.match(LIST_ITEM) ?? []).map((item) => item.trim()).filter(Boolean);

export function listOf(text) {
  const names = items(text).map(unquoted);
  return names.length ? names : undefined;
}

export function filterOf(text) {
  try {
    return text?.trim() ? parse(text) : undefined;
  } catch (error) {
    throw invalid("filter", `The filter is not JSON: ${error.message}`);
  }
}

function aggregatesOf(text) {
  const entries = items(text).map((item) => {
    const [, written, argument, alias] = AGGREGATE.exec(item) ?? [];
    if (!written)
      throw invalid("aggregate", `“${item}” is not like count(*), sum(amount) or max(amount) as top.`);
    const [name, column] = [written.toLowerCase(), unquoted(argument) || "*"];
    const usual = column === "*" ? name : `${name}_${column.replaceAll(".", "_")}`;
    return [alias ? unquoted(alias) : usual, { [`$${name}`]: column }];
  });
  const [twice] =
    entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index) ?? [];
  if (twice)
    throw invalid("aggregate", `Two aggregates are named ${twice}. Give one another name with “as”.`);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

const pointOf = ({ snapshot_id, as_of, ref }) => ({
  snapshot_id,
  as_of: momentOf(as_of),
  ref,
});

export const requestOf = (values) => ({
  filter: filterOf(values.filter),
  select: listOf(values.select),
  group_by: listOf(values.group_by),
  aggregate: aggregatesOf(values.aggregate),
  sort: listOf(values.sort),
  limit: values.limit ? Number(values.limit) : undefined,
  ...pointOf(values),
});
