/** Modal dialogs. The browser keeps the focus inside one, and closes it on Escape. */

import { h, refill } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { form, invalid } from "./controls.js";
import { toast, toastError } from "./feedback.js";

const PREVIEW_CONDITIONS = ["expected_preview_id", "expected_snapshot_id"];
const OUT_OF_DATE = "Something changed meanwhile, so nothing was done. Above is what would happen now.";

export function open(title, content, attributes) {
  const onclose = () => dialog.remove();
  const heading = h("h2", { tabindex: -1 }, title);
  const dialog = h("dialog", { "aria-label": title, onclose, ...attributes }, heading, content);
  document.body.appendChild(dialog).showModal();
  // Never a button, which a second Enter would press, and to which the browser would scroll.
  (dialog.querySelector(".field :is(input, select, textarea)") ?? heading).focus({ preventScroll: true });
  dialog.scrollTop = 0;
  return dialog;
}

export const closer = (text, attributes) =>
  h(
    "button",
    { type: "button", onclick: (event) => event.target.closest("dialog").close(), ...attributes },
    text,
  );

/** But for one with a secret, which is shown only once. */
export const closeDialogs = () =>
  document.querySelectorAll("dialog:not([closedby])").forEach((dialog) => dialog.close());

export function tell(title, ...content) {
  return open(title, h("div.stack", {}, content, h("div.buttons", {}, closer("Done"))));
}

/**
 * Asks, then calls `run` with the fields' values. The dialog stays open if that fails.
 * Otherwise `then` is given the result, and by default shows it as a message on a refreshed page.
 */
export function ask({ title, fields, action, danger = false, wide = false, run, then = announce }) {
  const askedAt = location.href;
  const buttons = [closer("Close"), h("button", { class: danger ? "danger" : "primary" }, action)];
  const dialog = open(
    title,
    form(fields, buttons, async (values) => {
      const result = await run(values).catch((error) => {
        // The dialog may have been closed on a long job.
        if (!dialog.open && error.name !== "AbortError") toastError(error);
        throw error;
      });
      dialog.close();
      // Whoever has moved on meanwhile is told, and left where they are.
      if (location.href === askedAt) await then(result);
      else toast(typeof result === "string" ? result : `Finished: ${title}`);
    }),
    { class: wide && "wide" },
  );
  return dialog;
}

/** For a dialog's `run` to throw, when what stops it is on show already. */
export function stayOpen(reason) {
  reason?.scrollIntoView({ block: "nearest" });
  return new DOMException("The dialog stays open.", "AbortError");
}

/** A last question, from inside a dialog's `run`, which goes on only if the answer is yes. */
export async function beSure({ title, text, action, danger = true }) {
  const agree = h(
    "button",
    { class: danger ? "danger" : "primary", onclick: () => dialog.close("yes") },
    action,
  );
  const content = h("div.stack", {}, text, h("div.buttons", {}, closer("Go back"), agree));
  const dialog = open(title, content, { role: "alertdialog" });
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  if (dialog.returnValue !== "yes") throw stayOpen();
}

/**
 * Asks to confirm `preview`, which `show` puts into words, and which `run` is given after the fields' values.
 * If the server finds it out of date, the dialog shows what `previewAgain` gives, and asks again.
 * `show` can do that too, by its second argument. `previewAgain` is given the old preview, and what that is given.
 */
export function confirmPreview({ preview, show, previewAgain, fields, run, ...dialog }) {
  const shown = h("div.stack");
  async function again(...choices) {
    preview = await previewAgain(preview, ...choices);
    render();
  }
  const render = () =>
    refill(
      shown,
      show(preview, (...choices) => again(...choices).catch(toastError)),
    );
  render();
  ask({
    ...dialog,
    fields: [shown, fields],
    async run(values) {
      try {
        return await run(values, preview);
      } catch (error) {
        if (!PREVIEW_CONDITIONS.includes(error.field)) throw error;
        await again();
        throw invalid(error.field, OUT_OF_DATE);
      }
    },
  });
}

export async function announce(message, tone) {
  toast(message, tone);
  await refresh();
}
