/** Change events that could not be applied. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { dotted, plural, qualified } from "../lib/format.js";
import { memberPath } from "../lib/paths.js";
import { refresh } from "../lib/router.js";
import { canIn } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { ask, tell } from "../parts/dialog.js";
import { empty, toast } from "../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../parts/grid.js";
import { card } from "../parts/page.js";
import { namespaceOptions } from "../parts/tabulars.js";
import { ago } from "../parts/values.js";

const MOST_COUNTED = 1000;

const none = () =>
  empty(
    "check",
    "No dead letters",
    "An event that does not fit its table waits here, to be replayed once the cause is mended.",
  );

/** Gives what loads the cards. Whoever has only grants gets one for each namespace that has letters. */
export async function deadLetterCards(view, flush) {
  const path = `${view.realm}/cdc/dead-letters`;
  if (canIn(view, "read"))
    return async () => {
      const page = await loadPage(path);
      const { columns, replayAll } = controls(view, path, page, flush);
      return card("Dead letters", pagedGrid(columns, page, none()), replayAll);
    };
  const scopes = (await namespaceOptions(view.realm)).map(([namespace]) => ({ ...view, namespace }));
  async function cardOf(scope) {
    const page = await api.get(path, { namespace: scope.namespace });
    const { columns, replayAll } = controls(scope, path, page, flush);
    const title = `${page.next_page_token ? "The newest dead" : "Dead"} letters of ${dotted(scope.namespace)}`;
    return page.items.length > 0 && card(title, grid(columns, page.items), replayAll);
  }
  return async () => {
    const cards = (await Promise.all(scopes.filter((scope) => canIn(scope, "read")).map(cardOf))).filter(
      Boolean,
    );
    return cards.length ? cards : card("Dead letters of your namespaces", none());
  };
}

function controls(scope, path, page, flush) {
  const changes = changesTo({ tenant: scope.tenant });
  const mayWrite = (letter) => canIn({ ...scope, namespace: letter.namespace }, "write");
  const small = (text, action, id) => button(text, action, { kind: "small", id });
  const actions = (letter) => [
    small(
      "View",
      () => tell("The event", h("pre", {}, JSON.stringify(letter.event, null, 2))),
      `view-${letter.id}`,
    ),
    mayWrite(letter) && [
      small("Replay", () => replay(changes, path, flush, letter.namespace, letter)),
      small("Discard", () => discard(changes, memberPath(path, letter.id))),
    ],
  ];
  const columns = [
    [
      "Table",
      (letter) => [qualified(letter.namespace, letter.table), h("small", {}, `from ${letter.source}`)],
      "name",
    ],
    ["Reason", (letter) => letter.reason, "prose"],
    ["Received", (letter) => ago(letter.received_at), "number"],
    ["", (letter) => h("div.actions", {}, actions(letter))],
  ];
  const replayAll =
    canIn(scope, "write") &&
    page.items.length > 0 &&
    small("Replay all", () => replay(changes, path, flush, scope.namespace));
  return { columns, replayAll };
}

/** Only a flush shows whether the events fit now, so this waits for one. */
async function replay(changes, path, flush, namespace, only) {
  const request = { namespace, ids: only && [only.id] };
  const newest = async () => (await api.get(path, { namespace, page_size: MOST_COUNTED })).items;
  const before = await newest();
  const { replayed, remaining } = await changes.post(`${path}/replay`, request);
  try {
    await flush();
    // A letter that comes back has a new id. One that was replayed alone also keeps its time.
    const ids = new Set(before.map(({ id }) => id));
    const isBack = ({ id, received_at }) => !ids.has(id) && (!only || received_at === only.received_at);
    const back = Math.min((await newest()).filter(isBack).length, replayed);
    const rest = remaining ? ` The buffer had no room for ${plural(remaining, "other")}.` : "";
    const atLeast = back === MOST_COUNTED ? "at least " : "";
    if (back) toast(`Of ${plural(replayed, "event")}, ${atLeast}${back} failed again.${rest}`, "bad");
    else toast(`Applied ${plural(replayed, "event")}.${rest}`, remaining ? "warn" : "good");
  } finally {
    await refresh();
  }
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
