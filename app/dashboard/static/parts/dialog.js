/** Modal dialogs. The browser keeps the focus inside one, and closes it on Escape. */

import { fill, h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { form, invalid } from "./controls.js";
import { toast } from "./feedback.js";

const PREVIEW_CONDITIONS = ["expected_preview_id", "expected_snapshot_id"];
const OUT_OF_DATE = "Something changed meanwhile, so nothing was done. Above is what would happen now.";

function open(title, content) {
  const onclose = () => dialog.remove();
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), content);
  document.body.appendChild(dialog).showModal();
  return dialog;
}

const closer = (text, attributes) =>
  h(
    "button",
    { type: "button", onclick: (event) => event.target.closest("dialog").close(), ...attributes },
    text,
  );

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

export function tell(title, ...content) {
  return open(title, h("div.stack", {}, content, h("div.buttons", {}, closer("Done", { autofocus: true }))));
}

/**
 * Asks, then calls `run` with the fields' values. The dialog stays open if that fails.
 * Otherwise `then` is given the result, and by default shows it as a message on a refreshed page.
 */
export function ask({ title, fields, action, danger = false, run, then = announce }) {
  const askedAt = location.href;
  const buttons = [closer("Close"), h("button", { class: danger ? "danger" : "primary" }, action)];
  const dialog = open(
    title,
    form(fields, buttons, async (values) => {
      const result = await run(values).catch((error) => {
        // The dialog may have been closed on a long job.
        if (!dialog.open) toast(error.message, "bad");
        throw error;
      });
      dialog.close();
      // Whoever has moved on meanwhile is told, and left where they are.
      if (location.href === askedAt) await then(result);
      else toast(typeof result === "string" ? result : `Finished: ${title}`);
    }),
  );
}

/**
 * Asks to confirm `preview`, which `show` puts into words, and which `run` is given after the fields' values.
 * If the server finds it out of date, the dialog shows what `previewAgain` gives, and asks again.
 */
export function confirmPreview({ preview, show, previewAgain, fields, run, ...dialog }) {
  const shown = h("div.stack", {}, show(preview));
  ask({
    ...dialog,
    fields: [shown, fields],
    async run(values) {
      try {
        return await run(values, preview);
      } catch (error) {
        if (!PREVIEW_CONDITIONS.includes(error.field)) throw error;
        preview = await previewAgain();
        fill(shown, show(preview));
        throw invalid(error.field, OUT_OF_DATE);
      }
    },
  });
}

export async function announce(message) {
  toast(message);
  await refresh();
}
