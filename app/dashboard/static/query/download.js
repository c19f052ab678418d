/** Saves a query's rows as CSV: those of the result on the page, and not of a later moment. */

import * as api from "../lib/api.js";
import { csvRequest, saveCsv } from "../lib/download.js";
import { send } from "../lib/http.js";
import { withQuery } from "../lib/paths.js";
import { button } from "../parts/controls.js";

/** `job` is the address of the job that gave `result`, unless an earlier result was reused. */
export function downloadButton({ path, name, body, result, job }) {
  const { headers, query } = csvRequest();
  const again = (point) =>
    api.follow("POST", path, { body: { ...body, limit: undefined, ...point }, headers, query });

  async function atSnapshot() {
    // A query by a snapshot's id has the columns of that time, so it is made only if the table has moved on.
    const response = await again();
    if (response.headers.get("Lakeward-Snapshot-Id") === result.snapshot_id) return response;
    return again({ snapshot_id: result.snapshot_id, as_of: undefined, ref: undefined });
  }

  const isWhole = !result.truncated && result.rows.length !== body.limit;
  const stored = () => send("GET", withQuery(`${job}/result`, query), { headers });
  const exact = result.snapshot_id ? atSnapshot : isWhole && job && stored;
  const text = exact ? "Download all as CSV" : "Run again and download all";
  return button(text, async () => saveCsv(name, await (exact || again)()), { kind: "small" });
}
