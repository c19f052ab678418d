/** The dialog that loads a file into a table, after a preview. */

import * as api from "../lib/api.js";
import { changesTo, keysOfTab, settlesDoubt } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { namespacePath, pageUrl, tablePath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, invalid, nameOf, select } from "../parts/controls.js";
import { ask, beSure, stayOpen } from "../parts/dialog.js";
import { notice, toast } from "../parts/feedback.js";
import { jobProgress } from "../parts/job-progress.js";
import { uploadPreview } from "./preview.js";

const MEDIA_TYPES = new Map([
  [".csv", "text/csv"],
  [".tsv", "text/csv"],
  [".txt", "text/csv"],
  [".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  [".json", "application/json"],
  [".jsonl", "application/x-ndjson"],
  [".ndjson", "application/x-ndjson"],
  [".parquet", "application/vnd.apache.parquet"],
  [".zip", "application/zip"],
]);
const ENDINGS = [...MEDIA_TYPES.keys()];

export const uploadButton = (view, kind) => button("Load a file", () => upload(view), { kind });

/** Into the view's table, or without one into a table of its namespace, which is made if it is missing. */
function upload(view) {
  const { tenant, namespace, table } = view;
  // Whoever is left in doubt may well close the dialog, or reload the page, before trying again.
  const changes = changesTo(view, keysOfTab);
  const progress = jobProgress();
  const existing = h("div");
  const preview = uploadPreview(dryRun);
  const name = input("name", { required: true, onchange: preview.retarget });
  const modes = [
    ["append", "Add to the rows"],
    table?.primary_key.length && ["upsert", "Add, or update by primary key"],
    ["overwrite", "Replace all rows"],
  ];
  const mode = select("mode", modes.filter(Boolean), "append", { onchange: preview.refresh });
  const chooser = input("file", {
    type: "file",
    accept: [...ENDINGS, ".gz"].join(),
    required: true,
    onchange,
  });
  let suggested = "";
  // If they cannot be listed, the preview says why.
  const neighbours = table ? [] : api.all(`${namespacePath(tenant.name, namespace)}/tables`).catch(() => []);

  function onchange() {
    if (name.value === suggested) name.value = suggested = suggestedName(chooser.files[0]?.name ?? "");
    preview.restart();
  }

  const pathOf = () => tablePath(tenant.name, namespace, table?.name ?? nameOf({ name: name.value }));
  const requestOf = (options) => ({
    body: chooser.files[0],
    query: { ...options, ...(table ? { mode: mode.value } : { create: true }) },
    headers: { "Content-Type": mediaTypeOf(chooser.files[0]) },
  });

  async function dryRun(options, signal) {
    if (!chooser.files.length) return null;
    const exists = !table && (await neighbours).some((one) => one.name === name.value.trim());
    fill(
      existing,
      exists && notice("warn", `The table ${name.value.trim()} exists. These rows are added to its own.`),
    );
    return changes.rehearse(`${pathOf()}/rows`, { ...requestOf(options), signal });
  }

  async function run() {
    const read = await preview.settled();
    if (!read) throw stayOpen(preview.element);
    const path = pathOf();
    const request = requestOf(preview.query());
    const { query, body } = request;
    // A load that is in doubt must be sent as the same request again, though it may have changed the table.
    const slot = `load ${JSON.stringify([path, body.name, body.size, query.mode])}`;
    const inDoubt = JSON.parse(sessionStorage.getItem(slot));
    if (inDoubt && !read.columns.some((column) => column.new)) query.types = inDoubt.types;
    if (query.mode === "overwrite")
      query.expected_snapshot_id = inDoubt?.expected_snapshot_id ?? (await confirmOverwrite(view, read));
    sessionStorage.setItem(slot, JSON.stringify(query));
    let isReplay = false;
    try {
      const result = await changes.run(progress, `${path}/rows`, {
        ...request,
        onReplay: () => (isReplay = true),
      });
      sessionStorage.removeItem(slot);
      return { path, result, isReplay };
    } catch (error) {
      if (settlesDoubt(error)) sessionStorage.removeItem(slot);
      throw explained(error);
    }
  }

  const dialog = ask({
    title: table ? `Load a file into ${table.name}` : "Load a file",
    fields: [
      h(
        "div.fields",
        {},
        field("File", chooser, "CSV, Excel, JSON, NDJSON or Parquet, zipped or not."),
        table ? field("Mode", mode) : field("Table", name, "A new table takes its columns from the file."),
      ),
      existing,
      preview.element,
      progress.element,
    ],
    action: "Load",
    wide: true,
    run,
    then({ path, result, isReplay }) {
      const rows = plural(result.rows_written, "row");
      toast(isReplay ? `Loaded ${rows}, once: the earlier attempt had arrived.` : `Loaded ${rows}.`);
      return go(pageUrl(path));
    },
  });
  dialog.addEventListener("close", preview.stop);
}

/** One that SQL can name without quotes. */
const suggestedName = (fileName) =>
  fileName
    .replace(/(\.[a-z]+)+$/i, "")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .replace(/^_|_$/g, "");

function mediaTypeOf(file) {
  const ending = file.name
    .toLowerCase()
    .replace(/\.gz$/, "")
    .match(/\.\w+$/)?.[0];
  if (!MEDIA_TYPES.has(ending))
    throw invalid("file", `Save the file as one of these, and name it so: ${ENDINGS.join(", ")}.`);
  return MEDIA_TYPES.get(ending);
}

/** Gives the snapshot whose rows the visitor agreed to lose. */
async function confirmOverwrite(view, read) {
  const { name, row_count, snapshot_id } = await api.get(view.path);
  const rows = row_count === null ? "all the rows" : `the ${plural(row_count, "row")}`;
  await beSure({
    title: `Replace all rows of ${name}?`,
    text: `This removes ${rows} that the table has now, and loads the file's ${plural(read.rows, "row")}.`,
    action: "Replace all rows",
  });
  return snapshot_id ?? "none";
}

function explained(error) {
  if (error.field === "expected_snapshot_id")
    return invalid(
      "mode",
      "The table changed meanwhile, so nothing was done. Load again to see what would go.",
    );
  if (error.field !== "Idempotency-Key") return error;
  return invalid(
    "file",
    "The earlier attempt had arrived, with another version of this file. Send again to load this one too.",
  );
}
