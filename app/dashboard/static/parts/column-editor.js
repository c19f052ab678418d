/** A list of columns that can be named, typed, added to and taken from. */

import { h } from "../lib/dom.js";
import { button, input } from "./controls.js";
import { icon } from "./icons.js";
import { typePicker } from "./type-picker.js";

/** `rows()` gives each as `{ original, name, type, required, key }`. Only a new table's can be made its key. */
export function columnEditor(columns, { withKey = false } = {}) {
  const readers = new Map();
  const titles = ["Column", "Type", "Required", withKey && "Key", ""].filter((title) => title !== false);
  const list = h("div.column-editor", { class: withKey && "with-key" });
  list.append(
    h(
      "div",
      { "aria-hidden": "true" },
      titles.map((title) => h("span", {}, title)),
    ),
  );

  function add(original) {
    const label = `column ${list.childElementCount}`;
    const name = input(null, {
      "aria-label": `Name of ${label}`,
      value: original?.name,
      placeholder: "Its name",
      required: true,
    });
    const type = typePicker(`Type of ${label}`, original?.type ?? "string");
    const box = (title, checked) =>
      h("input", { type: "checkbox", "aria-label": `${title}: ${label}`, checked });
    const required = box("Required", original?.nullable === false);
    const key = box("Key", false);
    const remove = () => {
      readers.delete(row);
      row.remove();
    };
    const row = h(
      "div",
      {},
      name,
      type.element,
      h("label.check", {}, required, h("span", {}, "Required")),
      withKey && h("label.check", {}, key, h("span", {}, "Key")),
      button(icon("dropped"), remove, { kind: "plain", label: `Remove ${label}` }),
    );
    readers.set(row, () => ({
      original,
      name: name.value === original?.name ? name.value : name.value.trim(),
      type: type.value(),
      required: required.checked || key.checked,
      key: key.checked,
    }));
    list.append(row);
    return name;
  }

  (columns.length ? columns : [null]).forEach((column) => add(column));
  const more = button("Add a column", () => add(null).focus(), { kind: "small" });
  return {
    element: h("div.stack.tight", {}, list, h("div", {}, more)),
    rows: () => [...readers.values()].map((read) => read()),
  };
}
