/** Tables of items, and their pages. */

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { currentQuery, here } from "../lib/paths.js";
import { go } from "../lib/router.js";

const PAGE_SIZE = 50;

/** A column is `[title, item => content, class]`, and may be left out with `false`. */
export function grid(columns, items, { isSelected } = {}) {
  const shown = columns.filter(Boolean);
  const titles = shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  // On a phone such a row becomes a block of labelled values, so that none is out of sight.
  const has = (name) => shown.some(([, , kind]) => kind?.includes(name));
  const stacks =
    !has("value") &&
    (shown.length > 4 || (shown.length > 2 && has("prose")) || (shown.length > 3 && !has("narrow")));
  const row = (item, index) =>
    h(
      "tr",
      { class: isSelected?.(item) && "selected" },
      shown.map(([title, cell, kind]) =>
        h("td", { class: kind, "data-title": stacks && title }, cell(item, index)),
      ),
    );
  return h(
    "div.scroll",
    {},
    h(
      "table",
      { class: stacks && "stacks" },
      h("thead", {}, h("tr", {}, titles)),
      h("tbody", {}, items.map(row)),
    ),
  );
}

const pager = (...content) => h("nav.pager", { "aria-label": "Pages" }, content);

const turn = (name, onclick) =>
  h("button", { type: "button", id: `page-${name.split(" ")[0]}`, disabled: !onclick, onclick }, name);

/** For items that are all here already, of which a browser should not lay out thousands at once. */
export function longGrid(columns, items, size = PAGE_SIZE) {
  const slot = h("div");
  function show(start, focus) {
    const end = Math.min(start + size, items.length);
    const step = (name, to, possible) =>
      h("button", { type: "button", name, disabled: !possible, onclick: () => show(to, name) }, name);
    const range = h("span.quiet", {}, `${count(start + 1)}–${count(end)} of ${count(items.length)}`);
    const steps = [step("Previous", start - size, start > 0), step("Next", end, end < items.length)];
    fill(slot, grid(columns, items.slice(start, end)), items.length > size && pager(range, steps));
    if (focus) steps.find((button) => button.name === focus).focus();
  }
  show(0);
  return slot;
}

/** The page of a list that the address names. */
export const loadPage = (path, query) =>
  api.get(path, { page_size: PAGE_SIZE, page_token: currentQuery().page, ...query });

/** A page token leads only forwards, so the way back is kept in the browser's history. */
export function pageTurner({ next_page_token: next }) {
  const { page = null } = currentQuery();
  if (!page && !next) return null;
  const trail = history.state?.trail ?? [];
  const open = (token, before) => async () => {
    await go(here({ page: token }), { state: { trail: before } });
    scrollTo(0, 0);
  };
  return pager(
    turn(page && !trail.length ? "First page" : "Previous", page && open(trail.at(-1), trail.slice(0, -1))),
    turn("Next", next && open(next, [...trail, page])),
  );
}

export const pagedGrid = (columns, page, whenEmpty, options) => [
  page.items.length ? grid(columns, page.items, options) : whenEmpty,
  pageTurner(page),
];
