/** The heading and the tabs around each of a table's pages. */

import { canIn } from "../../lib/session.js";
import { toNamespace } from "../../parts/crumbs.js";
import { problem } from "../../parts/feedback.js";
import { heading, tabs } from "../../parts/page.js";
import { uploadButton } from "../../parts/upload.js";
import { tag } from "../../parts/values.js";

export const inTable = (tab) => async (view) => {
  const { table, path } = view;
  const reads = canIn(view, "read");
  return [
    heading(table.name, {
      crumbs: toNamespace(view),
      badges: tag(table.format),
      actions: canIn(view, "write") && uploadButton(view),
    }),
    tabs([
      [path, "Overview"],
      reads && [`${path}/query`, "Query"],
      [`${path}/snapshots`, "Snapshots"],
      [`${path}/schemas`, "Schema"],
      [`${path}/partitions`, "Partitions"],
      reads && [`${path}/health`, "Health"],
    ]),
    await tab(view).catch(problem),
  ];
};
