/** What a page says when it has nothing to show, when something failed, and when something worked. */

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;

export const empty = (symbol, title, advice, ...actions) =>
  h("div.empty", {}, icon(symbol), h("h3", {}, title), h("p", {}, advice), actions);

export const notice = (tone, ...content) =>
  h(`div.notice.${tone}`, {}, icon(tone === "good" ? "check" : "warning"), h("div", {}, content));

export function problem(error) {
  // A fault of the page itself belongs in the console too, with its stack.
  if (error instanceof TypeError) reportError(error);
  const trace = error.code >= 500 && error.requestId && h("small", {}, `Request ${error.requestId}`);
  return Object.assign(notice("bad", error.message, trace), { role: "alert" });
}

export function toast(message, tone = "good") {
  const element = document.getElementById("toasts").appendChild(notice(tone, message));
  setTimeout(() => element.remove(), TOAST_MS);
}
