/** Erasing a person from a tenant's tables, and the receipts. */

import { changesTo } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { count, qualified, plural } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { canIn } from "../lib/session.js";
import { button, checkbox, field, invalid, select } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { ask, tell } from "../parts/dialog.js";
import { empty, notice } from "../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../parts/grid.js";
import { icon } from "../parts/icons.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, facts, heading } from "../parts/page.js";
import { namespaceOptions } from "../parts/tabulars.js";
import { badge, code, codes, moment } from "../parts/values.js";
import { filterOf } from "../query/request.js";
import * as api from "../lib/api.js";
import { namespacePath } from "../lib/paths.js";

const nameOf = ({ namespace, table }) => qualified(namespace, table);
const total = (tables, figure) => tables.reduce((sum, table) => sum + (table[figure] ?? 0), 0);

const FIGURES = [
  ["Table", nameOf, "name"],
  ["Rows", (table) => count(table.rows_erased), "number"],
  ["Waiting events", (table) => count(table.events_erased), "number"],
  ["Snapshots that expire", (table) => count(table.snapshots_expired), "number"],
  ["Snapshots kept", (table) => count(table.snapshots_kept), "number"],
];

export async function erasuresPage(view) {
  const columns = [
    ["Asked (UTC)", (erasure) => moment(erasure.created_at)],
    ["By", (erasure) => erasure.requested_by, "name"],
    ["State", (erasure) => badge(erasure.state)],
    ["Tables", (erasure) => erasure.tables.map(nameOf).join(", "), "prose"],
    ["Rows", (erasure) => count(total(erasure.tables, "rows_erased")), "number"],
    ["", (erasure) => button("Receipt", () => showReceipt(erasure), { kind: "small" }), "number"],
  ];
  const start = canIn(view, "write") && button("Erase a person", () => erase(view), { kind: "primary" });
  const advice =
    "A delete leaves a row in old snapshots. An erasure removes it from all of them, and gives a receipt.";
  const page = await loadPage(`${view.realm}/erasures`);
  return [
    heading("Erasures", { crumbs: toTenant(view), actions: start }),
    card(null, pagedGrid(columns, page, empty("eraser", "No one has been erased", advice))),
  ];
}

const doubts = (tables) =>
  tables
    .filter((table) => table.rows_in_doubt)
    .map((table) =>
      notice(
        "warn",
        `${nameOf(table)} keeps ${plural(table.rows_in_doubt, "logged row")} with an id that the person has had. Check whose they are.`,
      ),
    );

function showReceipt(erasure) {
  const waiting = total(erasure.tables, "files_waiting");
  const place = ({ description, names }) => h("li", {}, description, names.length > 0 && codes(names));
  const unfinished = erasure.tables.filter((table) => !table.complete).map(nameOf);
  return tell(
    "The erasure's receipt",
    facts([
      ["Receipt", code(erasure.id)],
      ["State", badge(erasure.state)],
      ["Asked", [moment(erasure.created_at), ` UTC, by ${erasure.requested_by}`]],
    ]),
    erasure.state === "failed" &&
      notice("bad", `Erase again. These tables are not done: ${unfinished.join(", ")}.`),
    waiting > 0 &&
      notice(
        "warn",
        `It is complete in a day, when ${plural(waiting, "file")} that a writer may yet commit can go.`,
      ),
    doubts(erasure.tables),
    grid(FIGURES, erasure.tables),
    erasure.out_of_reach.length > 0 && [
      h("h3", {}, "Where the person may still be"),
      h("ul", {}, erasure.out_of_reach.map(place)),
    ],
  );
}

async function erase({ tenant, realm }) {
  const changes = changesTo({ tenant });
  const progress = jobProgress();
  const listed = ([namespace]) => api.all(`${namespacePath(tenant.name, namespace)}/tables`);
  const tables = (await Promise.all((await namespaceOptions(realm)).map(listed))).flat();
  const options = [
    ["", "Choose"],
    ...tables.map(({ namespace, name }, index) => [String(index), qualified(namespace, name)]),
  ];
  const rows = h("div.stack.tight");

  function addRow() {
    const filter = h("textarea", {
      name: "filter",
      required: true,
      rows: 1,
      placeholder: '{"email": "al@example.com"}',
    });
    const remove = button(icon("dropped"), () => row.remove(), {
      kind: "plain",
      label: "Leave this table out",
    });
    const row = h(
      "div.erased-table",
      {},
      field("Table", select(null, options, "", { required: true })),
      field("The person's rows", filter),
      rows.hasChildNodes() && remove,
    );
    rows.append(row);
  }

  function targetOf(row) {
    const { namespace, name } = tables[Number(row.querySelector("select").value)];
    const filter = filterOf(row.querySelector("textarea").value);
    if (!filter) throw invalid("filter", `Give a filter for ${qualified(namespace, name)}.`);
    return { namespace, table: name, filter };
  }

  addRow();
  ask({
    title: "Erase a person",
    fields: [
      h(
        "p",
        {},
        "Name each table that has the person, with a filter in MongoDB's syntax. Nothing is erased until you have seen what would be.",
      ),
      rows,
      h("div", {}, button("Add a table", addRow, { kind: "small" })),
      progress.element,
    ],
    action: "Preview",
    wide: true,
    async run() {
      const request = { tables: [...rows.children].map(targetOf) };
      return [
        request,
        await changes.run(progress, `${realm}/erase`, { body: { ...request, dry_run: true } }),
      ];
    },
    then: ([request, preview]) => confirm(changes, realm, request, preview),
  });
}

function confirm(changes, realm, request, { tables }) {
  const progress = jobProgress();
  const refs = tables.flatMap((table) => table.refs.map((ref) => `${ref} of ${nameOf(table)}`));
  const force = "Delete the branches and tags that hold the rows";
  const override = h(
    "div",
    {},
    refs.length > 0 && checkbox("force", `${force}: ${refs.join(", ")}`, { required: true }),
  );
  ask({
    title: "Erase these rows for good?",
    fields: [
      h("p", {}, "This was a dry run. The erasure would remove:"),
      grid(FIGURES, tables),
      doubts(tables),
      notice(
        "warn",
        "It cannot be undone. The snapshots that expire can be neither queried nor rolled back to.",
      ),
      override,
      progress.element,
    ],
    action: "Erase",
    danger: true,
    run: (values) =>
      changes
        .run(progress, `${realm}/erase`, { body: { ...request, force: "force" in values } })
        .catch((error) => {
          if (error.field === "force") fill(override, checkbox("force", force));
          throw error;
        }),
    then: (receipt) => showReceipt(receipt).addEventListener("close", refresh),
  });
}
