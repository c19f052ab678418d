/** The fields that say how a file is read, and the choices with which an error fills them in. */

import { h } from "../lib/dom.js";
import { button, checkbox, field, input, select } from "../parts/controls.js";

const FOUND = "From the file";
const MARKS = { ",": "comma", ".": "point", ";": "semicolon", "\t": "tab", "|": "bar" };
const DATE_PARTS = { "%d": "day", "%m": "month", "%b": "month", "%Y": "year", "%y": "year" };

// What each choice means, in the dialog's words.
const MEANINGS = {
  decimal: (mark) => `The decimal mark is a ${MARKS[mark]}`,
  delimiter: (mark) => `A ${MARKS[mark] ?? mark} is between the cells`,
  date_format: (pattern) => `Dates are ${pattern.replace(/%\w/g, (part) => DATE_PARTS[part] ?? part)}`,
  encoding: (name) => `The encoding is ${name}`,
  header_row: (line) => `Line ${line} is the header`,
  skip_rows: (count) => (count ? "Leave it out" : "Load it"),
  skip_last: (count) => (count ? "Leave the end out" : "Load it"),
  sheet: (name) => `The sheet ${name}`,
  null: (text) => `${text} means no value, in any column`,
  percent: (reading) => (reading === "fraction" ? "Store fractions" : "Store the number as it stands"),
  merge_schema: () => "Add the file's new columns to the table",
  types: (spelled) =>
    Object.values(JSON.parse(spelled)).at(-1) === "string" ? "Keep it as text" : "Make it a number",
};

export const choiceButton = ({ option, value, example }, choose) =>
  button([h("strong", {}, example), h("small", {}, MEANINGS[option]?.(value) ?? option)], choose, {
    kind: "choice",
  });

export function readOptions() {
  const text = (name, placeholder) => input(name, { placeholder });
  const lines = (name, min) => input(name, { type: "number", min, placeholder: min ? FOUND : "None" });
  const marks = [
    ["", FOUND],
    [".", "Point: 1,234.5"],
    [",", "Comma: 1.234,5"],
  ];
  const percents = [
    ["", "Ask"],
    ["fraction", "12% is 0.12"],
    ["number", "12% is 12"],
  ];
  const element = h(
    "details",
    {},
    h("summary", {}, "How the file is read"),
    h(
      "div.fields",
      {},
      field("Sheet", text("sheet", "The only one")),
      field("Encoding", text("encoding", "utf-8")),
      field("Delimiter", text("delimiter", FOUND)),
      field("Header line", lines("header_row", 1)),
      field("Lines left out after it", lines("skip_rows", 0)),
      field("Lines left out at the end", lines("skip_last", 0)),
      field("Decimal mark", select("decimal", marks, "")),
      field("Date format", text("date_format", "Such as %d/%m/%Y")),
      field("Percentages", select("percent", percents, "")),
      field("Texts that mean no value", h("textarea", { name: "null", rows: 1, placeholder: "One a line" })),
      h("div.wide", {}, checkbox("merge_schema", "Add the file's new columns to the table")),
    ),
  );
  const controls = () => [...element.querySelectorAll("[name]")];
  const valueOf = ({ name, value, checked }) => {
    if (name === "merge_schema") return checked || null;
    return name === "null" ? value.split("\n").filter(Boolean) : value;
  };
  return {
    element,
    query: () => Object.fromEntries(controls().map((control) => [control.name, valueOf(control)])),
    set(option, value) {
      const control = controls().find(({ name }) => name === option);
      if (option === "merge_schema") control.checked = true;
      else if (option === "null") control.value = [...valueOf(control), value].join("\n");
      else control.value = value === "\t" ? "tab" : value;
    },
    clear() {
      for (const control of controls())
        Object.assign(control, control.type === "checkbox" ? { checked: false } : { value: "" });
    },
  };
}
