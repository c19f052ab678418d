/** A schema's columns. */

import { h } from "../../lib/dom.js";
import { named } from "../../lib/format.js";
import { longGrid } from "../../parts/grid.js";
import { code, quiet, tag } from "../../parts/values.js";

export function columnsGrid({ columns, primary_key: key = [] }) {
  const rules = ({ name, nullable }) =>
    key.includes(name) ? tag("primary key") : nullable === false ? tag("required") : quiet("nullable");
  return longGrid(
    [
      ["Column", ({ name, doc }) => [h("strong", {}, named(name)), doc && h("small", {}, doc)], "name"],
      ["Type", ({ type }) => code(type), "name"],
      ["", rules, "number"],
    ],
    columns,
  );
}
