/** The dialog that loads a file into a table. */

import * as api from "../lib/api.js";
import { changesTo, keysOfTab } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { pageUrl, tablePath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, invalid, select } from "./controls.js";
import { confirmPreview } from "./dialog.js";
import { notice, toast } from "./feedback.js";
import { jobProgress } from "./job-progress.js";
import { uploadChoices } from "./upload-choices.js";

const MEDIA_TYPES = new Map([
  [".csv", "text/csv"],
  [".json", "application/json"],
  [".jsonl", "application/x-ndjson"],
  [".ndjson", "application/x-ndjson"],
  [".parquet", "application/vnd.apache.parquet"],
]);
const ENDINGS = [...MEDIA_TYPES.keys()];

export const uploadButton = (view, kind) => button("Load a file", () => upload(view), { kind });

/** Into the view's table, or without one into a table of its namespace, which is made if it is missing. */
async function upload(view) {
  const { tenant, namespace, table } = view;
  // Whoever is left in doubt may well close the dialog, or reload the page, before trying again.
  const changes = changesTo(view, keysOfTab);
  const tableNow = async () => table && api.get(view.path);
  const progress = jobProgress();
  const name = input("name", { required: true });
  const choices = uploadChoices();
  function onFileChange({ target }) {
    name.value ||= target.files[0]?.name.split(".")[0] ?? "";
    choices.clear();
  }
  const chooser = input("file", {
    type: "file",
    accept: ENDINGS.join(),
    required: true,
    onchange: onFileChange,
  });
  const modes = [
    ["append", "Add to the rows"],
    table?.primary_key.length && ["upsert", "Add, or update by primary key"],
    ["overwrite", "Replace all rows"],
  ];
  const replaced = h("div", { hidden: true });
  const onchange = ({ target }) => (replaced.hidden = target.value !== "overwrite");
  const fields = [
    field("File", chooser, "CSV, JSON, NDJSON or Parquet."),
    table
      ? field("Mode", select("mode", modes.filter(Boolean), "append", { onchange }))
      : field("Table", name, "A new table takes its columns from the file. One that exists gains its rows."),
  ];
  confirmPreview({
    title: table ? `Load a file into ${table.name}` : "Load a file",
    preview: await tableNow(),
    previewAgain: tableNow,
    show: (current) => [fields, current && fill(replaced, overwriteWarning(current))],
    fields: [choices.element, progress.element],
    action: "Load",
    async run({ file, mode, name = table.name }, current) {
      const mediaType = MEDIA_TYPES.get(file.name.toLowerCase().match(/\.\w+$/)?.[0]);
      if (!mediaType) throw invalid("file", `The file's name must end in one of ${ENDINGS.join(", ")}.`);
      const path = tablePath(tenant.name, namespace, name);
      const query = { ...choices.chosen(), ...(table ? { mode } : { create: true }) };
      if (mode === "overwrite") query.expected_snapshot_id = current.snapshot_id ?? "none";
      let isReplay = false;
      const request = {
        body: file,
        query,
        headers: { "Content-Type": mediaType },
        onReplay: () => (isReplay = true),
      };
      const result = await changes.run(progress, `${path}/rows`, request).catch((error) => {
        choices.offer(error);
        explainOtherFile(error);
      });
      return { path, result, isReplay };
    },
    then({ path, result, isReplay }) {
      const rows = plural(result.rows_written, "row");
      toast(isReplay ? `Loaded ${rows}, once: the earlier attempt had arrived.` : `Loaded ${rows}.`);
      return go(pageUrl(path));
    },
  });
}

const overwriteWarning = ({ row_count }) =>
  notice(
    "warn",
    `This removes ${row_count === null ? "all the rows" : `the ${plural(row_count, "row")}`} that the table has now.`,
  );

function explainOtherFile(error) {
  if (error.field !== "Idempotency-Key") throw error;
  throw invalid(
    "file",
    "The earlier attempt had arrived, with another version of this file. Send again to load this one too.",
  );
}
