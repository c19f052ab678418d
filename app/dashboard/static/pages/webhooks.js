/** The endpoints that are told of events, and their deliveries. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { memberPath, pageUrl } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, invalid, nameOf } from "../parts/controls.js";
import { askToRotate, showOnce } from "../parts/credentials.js";
import { announce, ask } from "../parts/dialog.js";
import { empty, notice } from "../parts/feedback.js";
import { loadPage, pagedGrid } from "../parts/grid.js";
import { card, facts, heading, live, padded } from "../parts/page.js";
import { ago, badge, code, codes, link, moment, quiet } from "../parts/values.js";
import { listOf } from "../query/request.js";

const LIST = "/webhooks";
const REFRESH_SECONDS = 3;

const stateOf = ({ error }) => badge(error ? "failing" : "active");
const allOr = (names) => (names ? codes(names) : quiet("All"));

const COLUMNS = [
  ["Webhook", ({ name }) => link(memberPath(LIST, name), name), "name"],
  ["URL", ({ url }) => code(url), "prose"],
  ["State", stateOf],
  ["Pending", ({ pending }) => count(pending), "number"],
  ["Created", ({ created_at }) => ago(created_at), "number"],
];
const ATTEMPT_COLUMNS = [
  ["Time (UTC)", ({ at }) => moment(at)],
  ["Event", ({ type, event_id }) => [type, h("small", {}, event_id)], "name"],
  [
    "Outcome",
    ({ delivered, error }) => [badge(delivered ? "delivered" : "failed"), error && h("small", {}, error)],
    "prose",
  ],
  ["Attempt", ({ attempt }) => count(attempt), "number"],
  ["Took", ({ duration_ms }) => `${count(duration_ms)} ms`, "number"],
];

export async function webhooksPage() {
  const create = button("New webhook", newWebhook, { kind: "primary" });
  const advice =
    "A webhook posts each commit, failure or other event to your endpoint, signed, until it is taken.";
  return [
    heading("Webhooks", { actions: create }),
    card(null, pagedGrid(COLUMNS, await loadPage(LIST), empty("webhook", "No webhooks yet", advice))),
  ];
}

export async function webhookPage({ name, signal }) {
  const path = memberPath(LIST, name);
  const retry = () =>
    api.post(`${path}/retry`).then(() => announce("Its pending events are being tried now."));

  async function load() {
    const [webhook, attempts] = await Promise.all([api.get(path), loadPage(`${path}/deliveries`)]);
    const details = facts([
      ["State", stateOf(webhook)],
      ["URL", code(webhook.url)],
      ["Events", allOr(webhook.types)],
      ["Tenants", allOr(webhook.tenants)],
      ["Pending", count(webhook.pending)],
    ]);
    const none = empty("webhook", "Nothing sent yet", "Each attempt shows here.");
    return [
      webhook.error && notice("bad", webhook.error),
      card(null, padded(details)),
      card(
        "Deliveries",
        pagedGrid(ATTEMPT_COLUMNS, attempts, none),
        webhook.error && button("Retry now", retry, { kind: "small" }),
      ),
    ];
  }

  const actions = [
    button("Change", () => change(path)),
    button("Rotate secret", () => rotate(name, path)),
    button("Delete", () => remove(name, path)),
  ];
  return [
    heading(name, { crumbs: [[LIST, "Webhooks"]], actions }),
    await live(load, signal, REFRESH_SECONDS),
  ];
}

const settingFields = ({ url, types, tenants }) => [
  field("URL", input("url", { type: "url", value: url, required: true, placeholder: "https://" })),
  field(
    "Events",
    input("types", { value: types?.join(", "), placeholder: "All" }),
    "Such as table.commit, job.failed or tenant.*",
  ),
  field(
    "Tenants",
    input("tenants", { value: tenants?.join(", "), placeholder: "All" }),
    "Their names, with commas between.",
  ),
];

const settingsOf = ({ url, types, tenants }) => ({
  url,
  types: listOf(types) ?? null,
  tenants: listOf(tenants) ?? null,
});

const showSecret = ({ name, secret }) =>
  showOnce(
    `The signing secret of ${name}`,
    [["Signing secret", secret]],
    "Your endpoint checks each request's signature with it, as Standard Webhooks describes.",
  );

function newWebhook() {
  const changes = changesTo({});
  ask({
    title: "New webhook",
    fields: [field("Name", input("name", { required: true })), settingFields({})],
    action: "Create webhook",
    async run(values) {
      const path = memberPath(LIST, nameOf(values));
      // The call would change one that exists.
      if ((await api.all(LIST)).some(({ name }) => name === nameOf(values)))
        throw invalid("name", "A webhook of this name exists already.");
      return changes.put(path, settingsOf(values));
    },
    then: showSecret,
  });
}

async function change(path) {
  const webhook = await api.get(path);
  const changes = changesTo({});
  ask({
    title: `Change ${webhook.name}`,
    fields: settingFields(webhook),
    action: "Save",
    async run(values) {
      // The call would make a deleted one again.
      await api.get(path);
      await changes.put(path, settingsOf(values));
      return "Saved the webhook.";
    },
  });
}

function rotate(name, path) {
  const hint = "Until then, each request is signed with both.";
  askToRotate({ name, path, subject: {}, hint, then: showSecret });
}

function remove(name, path) {
  const changes = changesTo({});
  ask({
    title: `Delete ${name}?`,
    fields: h("p", {}, "Its pending events are never sent, and its history goes. This cannot be undone."),
    action: "Delete webhook",
    danger: true,
    run: () => changes.remove(path),
    then: () => go(pageUrl(LIST), { replace: true }),
  });
}
