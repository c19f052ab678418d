/** Saves an answer of the API as a file. */

import { h } from "./dom.js";

// Without it, Excel reads a CSV in the computer's own encoding.
const BYTE_ORDER_MARK = "\ufeff";

export function save(name, ...parts) {
  const href = URL.createObjectURL(new Blob(parts));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export const saveCsv = async (name, response) => save(`${name}.csv`, BYTE_ORDER_MARK, await response.blob());

/** A spreadsheet splits cells at semicolons where numbers have a decimal comma. */
export const csvRequest = () => ({
  headers: { Accept: "text/csv" },
  query: { decimal: new Intl.NumberFormat(navigator.language).format(0.5).includes(",") ? "," : null },
});
