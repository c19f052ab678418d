/** A query form above its result. The query is kept in the address, so it can be shared and gone back to. */

import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { withQuery } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { form, labelsOf, markInvalid } from "../parts/controls.js";
import { problem } from "../parts/feedback.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, padded } from "../parts/page.js";
import { quiet } from "../parts/values.js";
import { downloadButton } from "./download.js";
import { pruning, rowsGrid } from "./results.js";

/**
 * `requestOf` makes the request from the form's values, and `notesOn` says more about a result.
 * `plan`, if there is one, answers the button that counts files without running the query.
 */
export function workbench({ query, signal }, { path, name, fields, requestOf, notesOn, plan }) {
  const outcome = h("div.stack");
  const buttons = [
    h("button.primary", { id: "run" }, "Run query"),
    plan && h("button", { id: "plan", name: "only", value: "files" }, "Count files only"),
    h("small.keys", {}, "Ctrl+Enter runs the query"),
  ];
  const element = form(fields, buttons, (values) => {
    // Fails here, and keeps the page, on text that cannot be read.
    requestOf(values);
    return go(withQuery(location.pathname, values));
  });

  async function answer() {
    const body = requestOf(query);
    const progress = jobProgress();
    fill(outcome, progress.element);
    if (plan && query.only) return card(null, padded(await plan(body)));
    const result = await progress.run("POST", path, { body, signal });
    const { files_scanned, files_total } = result.stats;
    const title = [
      plural(result.rows.length, "row"),
      result.rows.length === body.limit && quiet("at the limit"),
    ];
    const save = downloadButton({ path, name, body, result, job: progress.address() });
    return [
      files_scanned !== undefined &&
        card(null, padded(pruning(files_scanned, files_total, "Read"), notesOn(result))),
      card(title, rowsGrid(result), save),
    ];
  }

  function failed(error) {
    markInvalid(element, error);
    return problem(error, labelsOf(element));
  }

  if (query.limit)
    answer()
      .catch(failed)
      .then((content) => fill(outcome, content));
  return [card(null, padded(element)), outcome];
}
