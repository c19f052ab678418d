/** The dialog that loads a file into a table. */

import { plural } from "../lib/format.js";
import { pageUrl, tablePath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, invalid, select } from "./controls.js";
import { ask } from "./dialog.js";
import { toast } from "./feedback.js";
import { jobProgress } from "./job-progress.js";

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
function upload({ tenant, namespace, table }) {
  const progress = jobProgress();
  const name = input("name", { required: true });
  const suggestName = ({ target }) => (name.value ||= target.files[0]?.name.split(".")[0] ?? "");
  const chooser = input("file", {
    type: "file",
    accept: ENDINGS.join(),
    required: true,
    onchange: suggestName,
  });
  const modes = [
    ["append", "Add to the rows"],
    table?.primary_key.length && ["upsert", "Add, or update by primary key"],
    ["overwrite", "Replace all rows"],
  ];
  ask({
    title: table ? `Load a file into ${table.name}` : "Load a file",
    fields: [
      field("File", chooser, "CSV, JSON, NDJSON or Parquet."),
      table
        ? field("Mode", select("mode", modes.filter(Boolean)))
        : field(
            "Table",
            name,
            "A new table takes its columns from the file. One that exists gains its rows.",
          ),
      progress.element,
    ],
    action: "Load",
    async run({ file, mode, name = table.name }) {
      const mediaType = MEDIA_TYPES.get(file.name.toLowerCase().match(/\.\w+$/)?.[0]);
      if (!mediaType) throw invalid("file", `The file's name must end in one of ${ENDINGS.join(", ")}.`);
      const path = tablePath(tenant.name, namespace, name);
      const query = table ? { mode } : { create: true };
      const request = { body: file, query, headers: { "Content-Type": mediaType } };
      return [path, await progress.run("POST", `${path}/rows`, request)];
    },
    then([path, result]) {
      toast(`Loaded ${plural(result.rows_written, "row")}.`);
      return go(pageUrl(path));
    },
  });
}
