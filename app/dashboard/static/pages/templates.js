/** Templates, and one template with its tables. */

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, qualified } from "../lib/format.js";
import { ROOT, memberPath } from "../lib/paths.js";
import { can } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { empty } from "../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../parts/grid.js";
import { card, figures, heading } from "../parts/page.js";
import { ago, badge, link, tag } from "../parts/values.js";
import { rollOut } from "./rollout.js";
import { columnsGrid } from "./table/columns.js";

const COLUMNS = [
  ["Template", ({ name }) => link(memberPath("/templates", name), name), "name"],
  ["Version", ({ version }) => version, "number"],
  ["Tenants", ({ tenants }) => count(tenants), "number"],
  ["Behind", ({ tenants_behind }) => count(tenants_behind), "number"],
  ["Changed", ({ created_at }) => ago(created_at), "number"],
];
const ROLLOUTS_SHOWN = 10;
const ROLLOUT_COLUMNS = [
  [
    "Report",
    ({ job, version, dry_run }) =>
      link(memberPath("/jobs", job.id), `${dry_run ? "Dry run" : "Rollout"} of version ${version}`),
  ],
  ["State", ({ job }) => badge(job.state)],
  ["By", ({ job }) => job.submitted_by, "name"],
  ["Submitted", ({ job }) => ago(job.created_at), "number"],
];

export async function templatesPage() {
  const advice =
    "A template gives each new tenant the same tables, and a rollout later evolves them all. Store one with lakeward template, or through the API.";
  const none = empty(
    "template",
    "No templates yet",
    advice,
    h("a.button", { href: `${ROOT}/docs` }, "Open the API reference"),
  );
  return [heading("Templates"), card(null, pagedGrid(COLUMNS, await loadPage("/templates"), none))];
}

export async function templatePage({ name }) {
  const path = memberPath("/templates", name);
  const template = await api.get(path);
  const rollouts = can("provision") ? await api.get(`${path}/rollouts`, { page_size: ROLLOUTS_SHOWN }) : null;
  const tableCards = ({ name: namespace, tables }) =>
    tables.map((table) => card([qualified(namespace, table.name), tag(table.format)], columnsGrid(table)));
  return [
    heading(template.name, {
      crumbs: [["/templates", "Templates"]],
      badges: tag(`version ${template.version}`),
      actions:
        can("provision") &&
        button("Roll out", () => rollOut(template, path), {
          kind: template.tenants_behind > 0 && "primary",
        }),
    }),
    figures([
      ["Tenants", link("/tenants", count(template.tenants), { template: template.name })],
      [
        "On an older version",
        link("/tenants", count(template.tenants_behind), { template: template.name, behind: true }),
      ],
      ["Changed", ago(template.created_at)],
      ["By", template.created_by],
    ]),
    rollouts?.items.length > 0 &&
      card(
        can("operate") ? "Latest rollouts" : "Your latest rollouts",
        grid(ROLLOUT_COLUMNS, rollouts.items),
      ),
    h("div.columns", {}, template.namespaces.map(tableCards)),
  ];
}
