/** Modal dialogs. The browser keeps the focus inside one, and closes it on Escape. */

import { h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { form } from "./controls.js";
import { toast } from "./feedback.js";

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

export async function announce(message) {
  toast(message);
  await refresh();
}
