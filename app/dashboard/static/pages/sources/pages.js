/** The databases that are mirrored, and one of them with its lag and its tables' progress. */

import * as api from "../../lib/api.js";
import { changesTo } from "../../lib/changes.js";
import { h } from "../../lib/dom.js";
import { bytes, count, dotted, duration, percent, plural } from "../../lib/format.js";
import { asText } from "../../lib/json.js";
import { memberPath } from "../../lib/paths.js";
import { button } from "../../parts/controls.js";
import { announce } from "../../parts/dialog.js";
import { empty, notice } from "../../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../../parts/grid.js";
import { card, facts, figures, heading, live, padded } from "../../parts/page.js";
import { ago, badge, bar, code, codes, link, quiet } from "../../parts/values.js";
import { dropSource, pause, resync, sync, verify } from "./calls.js";
import { findingOf, worded } from "./checks.js";
import { editSource } from "./form.js";

const LIST = "/sources";
const REFRESH_SECONDS = 2;
const UNROUTED_SHOWN = 20;

const COLUMNS = [
  ["Source", ({ name, url }) => [link(memberPath(LIST, name), name), h("small", {}, url)], "prose"],
  ["State", ({ state }) => badge(state)],
  ["Tables", ({ tables }) => count(tables.length), "number"],
  ["Lag", ({ lag_seconds }) => duration(lag_seconds), "number"],
  ["Without a tenant", ({ unrouted_rows }) => count(unrouted_rows), "number"],
];
const TABLE_COLUMNS = [
  ["Table", ({ name }) => name, "name"],
  ["State", stateOf],
  ["Rows copied", ({ rows_copied }) => count(rows_copied), "number"],
  ["Notes", notesOn, "prose"],
];
const UNROUTED_COLUMNS = [
  ["Table", ({ table }) => table, "name"],
  ["Tenant", ({ tenant }) => tenant ?? quiet("None"), "name"],
  ["Reason", ({ reason, row }) => [worded(reason), row && h("small", {}, asText(row))], "prose"],
  ["Rows", ({ rows }) => count(rows), "number"],
  ["Received", ({ received_at }) => ago(received_at), "number"],
];

function stateOf({ state, progress }) {
  const copied = state === "copying" && progress != null && [bar(progress, "Copied"), percent(progress)];
  return h("div.row", {}, badge(state), copied);
}

function notesOn({ error, problems, columns_left_out }) {
  return [
    problems.length ? problems.map((problem) => h("div", {}, findingOf(problem))) : error && worded(error),
    columns_left_out.length > 0 && h("small", {}, `Left out: ${columns_left_out.join(", ")}`),
  ];
}

function routingOf({ tenant, tenant_column, tenant_name }) {
  if (tenant) return ["All rows go to ", code(tenant)];
  return [tenant_column ? ["By ", code(tenant_column)] : "By schema", ", to ", code(tenant_name)];
}

export async function sourcesPage({ signal }) {
  const create = button("New source", () => editSource(), { kind: "primary" });
  const advice =
    "Point Lakeward at a Postgres, and each customer's rows land in their own tenant and stay current.";
  const list = async () =>
    card(null, pagedGrid(COLUMNS, await loadPage(LIST), empty("database", "No sources yet", advice)));
  return [heading("Sources", { actions: create }), await live(list, signal, REFRESH_SECONDS)];
}

export async function sourcePage({ name, signal }) {
  const path = memberPath(LIST, name);
  const { paused } = await api.get(path);
  const resume = () =>
    changesTo({})
      .put(path, { paused: false })
      .then(() => announce(`Resumed ${name}.`));
  const actions = [
    button("Sync", () => sync(name, path)),
    button("Verify", () => verify(name, path)),
    button("Copy again", async () => resync(await api.get(path), path)),
    paused ? button("Resume", resume) : button("Pause", () => pause(name, path)),
    button("Change", async () => editSource(await api.get(path))),
    button("Drop", () => dropSource(name, path)),
  ];
  return [
    heading(name, { crumbs: [[LIST, "Sources"]], actions }),
    await live(async () => report(await api.get(path), path), signal, REFRESH_SECONDS),
  ];
}

async function report(source, path) {
  const details = facts([
    ["Database", code(source.url)],
    ["Routing", routingOf(source)],
    [
      "Missing tenants",
      source.create_tenants
        ? `Are made${source.template ? ` from ${source.template}` : ""}`
        : "Are waited for",
    ],
    ["Mirrors", `${source.format} tables in ${dotted(source.namespace)}`],
    ["Shared tables", codes(source.shared_tables)],
    ["Slot", code(source.slot)],
    ["Publication", code(source.publication)],
  ]);
  // A table keeps the state that it will go on from.
  const isStopped = ["paused", "failed"].includes(source.state);
  const tables = source.tables.map((table) =>
    isStopped && table.state === "streaming" ? { ...table, state: "stopped" } : table,
  );
  const none = padded(
    quiet(source.state === "copying" ? "Its tables are being looked up." : "It has no tables."),
  );
  return [
    source.error && notice("bad", worded(source.error)),
    figures([
      ["State", badge(source.state)],
      [
        "Lag",
        [duration(source.lag_seconds), source.lag_bytes != null && quiet(` (${bytes(source.lag_bytes)})`)],
      ],
      ["WAL kept by the slot", bytes(source.retained_bytes)],
      ["Rows without a tenant", count(source.unrouted_rows)],
      ["Dead letters", count(source.dead_letters)],
    ]),
    card("Tables", tables.length ? grid(TABLE_COLUMNS, tables) : none),
    source.unrouted_rows > 0 && (await unroutedCard(path)),
    card("Details", padded(details)),
  ];
}

async function unroutedCard(path) {
  const { items, next_page_token } = await api.get(`${path}/unrouted`, { page_size: UNROUTED_SHOWN });
  async function replay() {
    const { replayed, remaining } = await changesTo({}).post(`${path}/unrouted/replay`);
    await announce(
      `Sent on ${plural(replayed, "row")}. Still waiting: ${count(remaining)}.`,
      remaining ? "warn" : "good",
    );
  }
  const title = next_page_token ? "The newest rows without a tenant" : "Rows without a tenant";
  return card(title, grid(UNROUTED_COLUMNS, items), button("Send them on", replay, { kind: "small" }));
}
