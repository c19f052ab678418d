/** Shows a job while a form waits for it. */

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { send } from "../lib/http.js";
import { button } from "./controls.js";

export const progressBar = (job) =>
  h("progress", { "aria-label": "Progress", value: job.progress > 0 ? job.progress : null });

/** `element` goes on the page, and `follow` and `run` are the API's. `address` gives the last call's job, if it had one. */
export function jobProgress() {
  const element = h("div", { role: "status" });
  const state = h("div.row");
  let address;
  const cancel = button("Cancel job", () => send("DELETE", address), { kind: "small" });

  function onJob(job, jobAddress) {
    address = jobAddress;
    const text = job.state === "queued" ? "Waiting for a worker…" : `Running, ${percent(job.progress)}`;
    fill(state, progressBar(job), text);
    if (!element.contains(cancel)) fill(element, h("div.progress", {}, state, cancel));
  }

  const watched = (call) => (method, path, options) => {
    address = undefined;
    if (options.body instanceof Blob)
      fill(element, h("div.progress", {}, h("div.row", {}, progressBar({}), "Uploading…")));
    return call(method, path, { ...options, onJob }).finally(() => fill(element));
  };
  return { element, follow: watched(api.follow), run: watched(api.run), address: () => address };
}
