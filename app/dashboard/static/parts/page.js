/** The pieces that a page is laid out from. */

import { h, refill } from "../lib/dom.js";
import { named } from "../lib/format.js";
import { pause } from "../lib/http.js";
import { pageUrl } from "../lib/paths.js";
import { currentPath } from "../lib/router.js";
import { problem } from "./feedback.js";
import { link } from "./values.js";

/** `crumbs` are the pages above this one, each as `[path, name]`. */
export function heading(title, { crumbs = [], badges, about, actions } = {}) {
  const trail = crumbs.map(([path, name]) => link(path, name));
  return h(
    "header.heading",
    {},
    h("nav.crumbs", { "aria-label": "Breadcrumbs" }, trail),
    h("div.row", {}, h("h1", {}, named(title)), badges, h("div.actions", {}, actions)),
    about && h("p.quiet", {}, about),
  );
}

export function tabs(entries) {
  const tab = ([path, name]) =>
    h(
      "a",
      { id: `tab-${name}`, href: pageUrl(path), "aria-current": path === currentPath() && "page" },
      name,
    );
  return h("nav.tabs", { "aria-label": "Sections" }, entries.filter(Boolean).map(tab));
}

export const card = (title, content, ...actions) =>
  h("section.card", {}, title && h("header", {}, h("h2", {}, title), h("div.actions", {}, actions)), content);

export const padded = (...content) => h("div.padded", {}, content);

const terms = (selector, entries) =>
  h(
    selector,
    {},
    entries.filter(Boolean).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

export const figures = (entries) => terms("dl.figures", entries);

export const facts = (entries) => terms("dl.facts", entries);

/** A part that loads after the page, and fails alone. */
export function later(loading) {
  const slot = h("div.stack", { "aria-busy": "true" }, h("p.loading", {}, "Loading…"));
  loading.catch(problem).then((content) => {
    refill(slot, content);
    slot.ariaBusy = "false";
  });
  return slot;
}

/** A part that loads again every few seconds, for as long as it can be seen and is not done. */
export async function live(load, signal, seconds, isDone = () => false) {
  const slot = h("div.stack", {}, await load());
  (async () => {
    for (await pause(seconds); !signal.aborted && !isDone(); await pause(seconds)) {
      if (document.hidden) continue;
      const fresh = h("div.stack", {}, await load().catch((error) => problem(error)));
      const isBeingRead = !getSelection().isCollapsed && slot.contains(getSelection().anchorNode);
      if (!isBeingRead && !fresh.isEqualNode(slot)) refill(slot, [...fresh.childNodes]);
    }
  })();
  return slot;
}
