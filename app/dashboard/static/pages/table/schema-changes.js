/** How two schemas differ, as the API tells it. */

import { h } from "../../lib/dom.js";
import { badge, code, quiet } from "../../parts/values.js";

function line({ change, column, from, to }) {
  const detail = change === "renamed" ? `was ${from}` : [from, to].filter(Boolean).join(" → ");
  return h("div.row", {}, badge(change), code(column), quiet(detail));
}

export const changeList = (changes) =>
  changes.length ? h("div.lines", {}, changes.map(line)) : quiet("No column changed");
