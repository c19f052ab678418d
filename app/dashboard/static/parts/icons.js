/** Line drawings on a 16 by 16 grid. */

import { svg } from "../lib/dom.js";

const PATHS = {
  tenants: "M2.5 13.5v-11h7v11M9.5 6.5h4v7M1.5 13.5h13M5 5.5h2M5 8h2M5 10.5h2",
  table: "M2 3h12v10H2zM2 6.5h12M6 6.5V13",
  folder: "M2 3.5h4l1.5 2H14v7H2z",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0a4.5 4.5 0 0 1 9 0M10.5 10.5l3 3",
  template: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  ingestion: "M8 2v7.5M5 6.5l3 3 3-3M2.5 10v3.5h11V10",
  jobs: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 4.5V8l2.5 1.5",
  key: "M8 10.5a2.75 2.75 0 1 1-5.5 0a2.75 2.75 0 0 1 5.5 0M7.3 8.5L13 2.8M11 4.8l2 2",
  audit: "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2",
  dropped: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  settings: "M2 5h12M2 11h12M10.5 3v4M5.5 9v4",
  book: "M8 4.5C6.5 3 4 3 2 3v9c2 0 4.5 0 6 1.5C9.5 12 12 12 14 12V3c-2 0-4.5 0-6 1.5v9",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  menu: "M2 4h12M2 8h12M2 12h12",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  check: "M3 8.5l3.5 3.5L13 4.5",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  sql: "M2 3h12v10H2zM4.5 6l2 2-2 2M8.5 10h3",
  database:
    "M13 4c0 1.1-2.2 2-5 2s-5-.9-5-2 2.2-2 5-2 5 .9 5 2v8c0 1.1-2.2 2-5 2s-5-.9-5-2V4M3 8c0 1.1 2.2 2 5 2s5-.9 5-2",
  webhook: "M14 2L2 7l4.5 2.5L9 14zM14 2L6.5 9.5",
  eraser: "M5.5 13.5L2 10l7.5-7.5L14 7l-6.5 6.5M5.5 13.5H14M5 7l4.5 4.5",
  history: "M2.5 8a5.5 5.5 0 1 0 1.7-4L2.5 5.7M2.5 2.7v3h3M8 5.5V8l2 1.2",
};

export const icon = (name) =>
  svg("svg", { viewBox: "0 0 16 16", class: "icon", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
