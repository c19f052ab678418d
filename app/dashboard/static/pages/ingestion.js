/** How far a tenant's tables lag behind the changes that it has received. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, percent, plural, qualified } from "../lib/format.js";
import { ROOT } from "../lib/paths.js";
import { can, canIn } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { announce } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { grid } from "../parts/grid.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, figures, heading, later, live } from "../parts/page.js";
import { ago, badge, bar, quiet } from "../parts/values.js";
import { deadLetterCards } from "./dead-letters.js";
import { capturePolicyCard } from "./policies.js";

const REFRESH_SECONDS = 3;

const SOURCE_COLUMNS = [
  ["Source", (source) => [source.sourceDoId, source.shardName && h("small", {}, source.shardName)], "name"],
  ["Socket", (source) => badge(source.connected ? "connected" : "closed")],
  ["Last batch", (source) => count(source.lastReceivedSequence), "number"],
  ["Events", (source) => count(source.eventsReceived), "number"],
  ["Last seen", (source) => ago(source.lastActivityTime), "number"],
];

const lag = (oldest) => (oldest == null ? "None" : duration(Math.max(Date.now() - oldest, 0) / 1000));

export async function ingestionPage(view) {
  const { tenant, signal } = view;
  const progress = jobProgress();
  async function flush() {
    const result = await changesTo({}).run(progress, "/flush", { query: { tenant: tenant.name } });
    if (result.errors.length) throw new Error(`${result.errors[0].table}: ${result.errors[0].message}`);
    return result;
  }
  async function flushNow() {
    const { eventsFlushed, deadLetters } = await flush();
    const refused = deadLetters ? ` ${plural(deadLetters, "event")} went to the dead letters.` : "";
    await announce(
      `Wrote ${plural(eventsFlushed, "event")} to the tables.${refused}`,
      deadLetters ? "warn" : "good",
    );
  }
  const letters = can("read") || !can("describe") ? await deadLetterCards(view, flush) : () => null;
  // Together, so that the count of dead letters and their list agree.
  const load = async () => [
    can("describe") && statusOf(view, await api.get("/status", { tenant: tenant.name })),
    tenant.state !== "suspended" && (await letters()),
  ];
  return [
    heading("Ingestion", {
      crumbs: toTenant(view),
      actions: canIn(view, "write") && button("Flush now", flushNow),
    }),
    progress.element,
    await live(load, signal, REFRESH_SECONDS),
    can("describe") && later(capturePolicyCard(view, can("administer"))),
  ];
}

function statusOf({ realm }, { buffer, tables, sourceStates, dedupStats, deadLetters, lastFlushTime }) {
  const backlogColumns = [
    ["Table", ({ namespace, table }) => qualified(namespace, table), "name"],
    ["State", ({ error }) => [badge(error ? "failed" : "queued"), error && h("small", {}, error)], "prose"],
    ["Events", (backlog) => count(backlog.eventCount), "number"],
    ["Size", (backlog) => bytes(backlog.totalSizeBytes), "number"],
    ["Lag", (backlog) => lag(backlog.oldestBatchTime), "number"],
  ];
  const advice = `Send changes to the WebSocket ${ROOT}/ws, or post them to ${ROOT}/api/v1${realm}/cdc, with a writer's token.`;
  const fullness = bar(buffer.utilization, "Buffer in use", buffer.utilization >= 0.8 && "warn");
  return [
    figures([
      ["Lag", lag(buffer.oldestBatchTime)],
      ["Events waiting", count(buffer.eventCount)],
      [
        "Buffer",
        h(
          "span.usage",
          {},
          h("span", {}, percent(buffer.utilization), quiet(` (${bytes(buffer.totalSizeBytes)})`)),
          fullness,
        ),
      ],
      ["Dead letters", count(deadLetters)],
      ["Duplicates ignored", count(dedupStats.duplicatesFound)],
      ["Last flush", lastFlushTime ? ago(lastFlushTime) : "Never"],
    ]),
    tables.length > 0 && card("Waiting to be written", grid(backlogColumns, tables)),
    card(
      "Sources",
      sourceStates.length
        ? grid(SOURCE_COLUMNS, sourceStates)
        : empty("ingestion", "No source has sent changes", advice),
    ),
  ];
}
