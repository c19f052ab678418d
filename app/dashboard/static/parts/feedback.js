/** What a page says when it has nothing to show, when something failed, and when something worked. */

import { h } from "../lib/dom.js";
import { inPlainWords } from "../lib/wording.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;
const LINGER_MS = 500;

export const empty = (symbol, title, advice, ...actions) =>
  h("div.empty", {}, icon(symbol), h("h3", {}, title), h("p", {}, advice), actions);

export const notice = (tone, ...content) =>
  h(`div.notice.${tone}`, {}, icon(tone === "good" ? "check" : "warning"), h("div", {}, content));

/** `labels` are those of the form that it is shown in. A question has answers beside it, and is no failure. */
export function problem(error, labels, isQuestion = false) {
  // A fault of the page itself belongs in the console too, with its stack.
  if (error instanceof TypeError) reportError(error);
  const trace = error.code >= 500 && error.requestId && h("small", {}, `Request ${error.requestId}`);
  return Object.assign(
    notice(isQuestion ? "warn" : "bad", inPlainWords(error.message, labels, error.field), trace),
    {
      role: "alert",
    },
  );
}

export function toast(message, tone = "good") {
  const element = document.getElementById("toasts").appendChild(notice(tone, message));
  setTimeout(() => element.remove(), TOAST_MS);
}

export const toastError = (error) => toast(inPlainWords(error.message, {}, error.field), "bad");

/** Says why the page is slow, until the last waiting request has had its turn. */
export async function showWaiting(reason, turn) {
  document.getElementById("waiting")?.remove();
  const element = Object.assign(notice("warn", `${reason} Waiting to go on…`), { id: "waiting" });
  document.getElementById("toasts").prepend(element);
  await turn;
  setTimeout(() => element.remove(), LINGER_MS);
}
