/** Chooses a column's type: a usual one from a list, or any other by its spelling. */

import { h } from "../lib/dom.js";
import { input, select } from "./controls.js";

const USUAL = {
  string: "text",
  int64: "integer",
  "decimal(18,2)": "amount",
  float64: "number",
  boolean: "true or false",
  date: "day",
  timestamp: "day and time",
  timestamptz: "moment, in UTC",
  variant: "JSON",
};
const OTHER = "";

export function typePicker(label, type, onchange = () => {}) {
  const spelled = input(null, {
    "aria-label": `${label}, spelled out`,
    value: type,
    placeholder: "decimal(12,4)",
    hidden: true,
    required: true,
    onchange: () => onchange(value()),
  });
  const options = [
    !Object.hasOwn(USUAL, type) && [type, type],
    ...Object.entries(USUAL).map(([name, meaning]) => [name, `${name} · ${meaning}`]),
    [OTHER, "Another type…"],
  ];
  const list = select(null, options.filter(Boolean), type, {
    "aria-label": label,
    onchange() {
      spelled.hidden = list.value !== OTHER;
      if (spelled.hidden) onchange((spelled.value = list.value));
      else spelled.focus();
    },
  });
  const value = () => spelled.value.trim();
  return { element: h("div.type-picker", {}, list, spelled), value };
}
