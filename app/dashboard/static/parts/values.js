/** Single values: times, states, ids, amounts against a limit. */

import { fill, h } from "../lib/dom.js";
import { UNKNOWN, named, relative, utc, words } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { pageUrl } from "../lib/paths.js";
import { icon } from "./icons.js";

const TONES = {
  good: [
    "active",
    "succeeded",
    "current",
    "added",
    "healthy",
    "connected",
    "updated",
    "restored",
    "streaming",
    "complete",
    "delivered",
  ],
  busy: ["running", "copying"],
  warn: [
    "read_only",
    "queued",
    "needs_maintenance",
    "skipped",
    "retyped",
    "renamed",
    "paused",
    "waiting",
    "started",
    "emptied",
  ],
  bad: ["suspended", "failed", "refused", "dropped", "removed", "damaged", "failing"],
};

export const link = (path, text, query) => h("a", { href: pageUrl(path, query) }, named(text));

export const code = (text) => h("code", {}, text);

export const quiet = (...content) => h("span.quiet", {}, content);

export const ago = (time) =>
  time == null ? UNKNOWN : h("time", { datetime: time, title: `${utc(time)} UTC` }, relative(time));

export const moment = (time) =>
  time == null ? UNKNOWN : h("time", { datetime: time, title: time }, utc(time));

export const tag = (text) => h("span.badge", {}, text);

export function badge(state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state));
  return h("span.badge", { class: tone }, words(state));
}

export const codes = (texts) => (texts?.length ? h("span.row.codes", {}, texts.map(code)) : quiet("None"));

function plainly(value) {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  const isObject = value !== null && typeof value === "object" && !JSON.isRawJSON(value);
  return isObject
    ? Object.entries(value)
        .map(([name, inner]) => `${name}=${asText(inner)}`)
        .join(", ")
    : asText(value);
}

export const pairs = (object) =>
  h(
    "span.pairs",
    {},
    Object.entries(object).map(([name, value]) => h("span", {}, quiet(`${name} `), plainly(value))),
  );

export function bar(fraction, label, tone) {
  const share = Math.min(Math.max(fraction, 0), 1) * 100;
  const attributes = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(share), class: tone };
  return h("span.bar", attributes, h("span", { style: { width: `${share}%` } }));
}

/** An amount, and how much of its limit it takes, if it has one. */
export function usage(amount, limit, format) {
  if (limit == null) return format(amount);
  const fraction = limit === 0 ? 1 : amount / Number(limit.rawJSON ?? limit);
  const tone = fraction >= 1 ? "bad" : fraction >= 0.8 ? "warn" : null;
  const text = h("span", {}, format(amount), quiet(` of ${format(limit)}`));
  return h("span.usage", {}, text, bar(fraction, "Share of the limit", tone));
}

export function copyable(text) {
  const shown = code(text);
  async function copy() {
    getSelection().selectAllChildren(shown);
    // Only a page on HTTPS or on this computer has a clipboard. On any other, the text is left selected.
    if (!isSecureContext) return;
    await navigator.clipboard.writeText(text);
    fill(button, icon("check")).ariaLabel = "Copied";
  }
  const button = h("button.plain", { type: "button", "aria-label": "Copy", onclick: copy }, icon("copy"));
  return h("span.copyable", {}, shown, button);
}
