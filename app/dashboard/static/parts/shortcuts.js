/** Keys that work on every page. */

import { h } from "../lib/dom.js";
import { tell } from "./dialog.js";
import { facts } from "./page.js";

const KEYS = [
  ["/", "Go to the page's search or filter"],
  ["Ctrl Enter", "Send the form, such as a query"],
  ["← →", "Step through the snapshots in the chart"],
  ["Esc", "Close a dialog"],
  ["?", "Show these keys"],
];

const showKeys = () => tell("Keyboard", facts(KEYS.map(([key, meaning]) => [h("kbd", {}, key), meaning])));

export function listenForShortcuts() {
  document.addEventListener("keydown", (event) => {
    const modified = event.ctrlKey || event.metaKey;
    if (event.key === "Enter" && modified) return event.target.form?.requestSubmit();
    if (modified || event.target.closest("input, textarea, select, dialog")) return;
    if (event.key === "?") showKeys();
    const search = event.key === "/" && document.querySelector("main :is([type=search], [name=filter])");
    if (search) {
      event.preventDefault();
      search.focus();
    }
  });
}
