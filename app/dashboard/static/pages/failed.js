/** Shown in place of a page that could not be loaded. */

import { h } from "../lib/dom.js";
import { pageUrl } from "../lib/paths.js";
import { refresh } from "../lib/router.js";
import { button } from "../parts/controls.js";
import { problem } from "../parts/feedback.js";
import { heading } from "../parts/page.js";

const TITLES = { 400: "This address is not valid", 403: "You cannot open this page", 404: "Not found" };

export const failedPage = (error) => [
  heading(TITLES[error.code] ?? "This page could not be loaded"),
  problem(error),
  h("div.row", {}, button("Try again", refresh), h("a.button", { href: pageUrl("/") }, "Go to the start")),
];
