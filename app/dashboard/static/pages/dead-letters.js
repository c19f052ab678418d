/** Change events that could not be applied. */

import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { dotted, plural } from "../lib/format.js";
import { memberPath } from "../lib/paths.js";
import { canIn } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { announce, ask, tell } from "../parts/dialog.js";
import { empty } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card } from "../parts/page.js";
import { ago } from "../parts/values.js";

export async function deadLettersCard(view) {
  const path = `${view.realm}/cdc/dead-letters`;
  const page = await loadPage(path);
  const mayWrite = canIn(view, "write");
  const changes = changesTo(view);
  async function replay(request) {
    const { replayed, remaining } = await changes.post(`${path}/replay`, request);
    const rest = remaining ? ` ${plural(remaining, "more")} did not fit.` : "";
    await announce(`Put ${plural(replayed, "event")} back in the buffer.${rest}`);
  }
  const actions = (letter) => [
    button("View", () => tell("The event", h("pre", {}, JSON.stringify(letter.event, null, 2))), {
      kind: "small",
    }),
    mayWrite && button("Replay", () => replay({ ids: [letter.id] }), { kind: "small" }),
    mayWrite && button("Discard", () => discard(changes, memberPath(path, letter.id)), { kind: "small" }),
  ];
  const columns = [
    [
      "Table",
      (letter) => [`${dotted(letter.namespace)}.${letter.table}`, h("small", {}, `from ${letter.source}`)],
      "name",
    ],
    ["Reason", (letter) => letter.reason, "prose"],
    ["Received", (letter) => ago(letter.received_at), "number"],
    ["", (letter) => h("div.actions", {}, actions(letter))],
  ];
  const none = empty(
    "check",
    "No dead letters",
    "An event that does not fit its table waits here, to be replayed once the cause is mended.",
  );
  const replayAll =
    mayWrite && page.items.length > 0 && button("Replay all", () => replay({}), { kind: "small" });
  return card("Dead letters", pagedGrid(columns, page, none), replayAll);
}

function discard(changes, path) {
  ask({
    title: "Discard this event?",
    fields: h("p", {}, "Its change will never reach the table. This cannot be undone."),
    action: "Discard event",
    danger: true,
    run: () => changes.remove(path).then(() => "Discarded."),
  });
}
