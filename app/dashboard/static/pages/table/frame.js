/** The heading and the tabs around each of a table's pages. */

import { changesTo } from "../../lib/changes.js";
import { tablePath } from "../../lib/paths.js";
import { canIn } from "../../lib/session.js";
import { button } from "../../parts/controls.js";
import { toNamespace } from "../../parts/crumbs.js";
import { problem } from "../../parts/feedback.js";
import { heading, tabs } from "../../parts/page.js";
import { rename } from "../../parts/tabulars.js";
import { uploadButton } from "../../upload/dialog.js";
import { tag } from "../../parts/values.js";
import { dropTable } from "./definition.js";

export const inTable = (tab) => async (view) => {
  const { table, path } = view;
  const reads = canIn(view, "read");
  const whole = !table.restricted;
  return [
    heading(table.name, {
      crumbs: toNamespace(view),
      badges: [tag(table.format), table.restricted && tag("restricted")],
      actions: [
        canIn(view, "write") && uploadButton(view),
        canIn(view, "define") && [
          button("Rename", () => rename(view, changesTo(view), table.name, tablePath)),
          button("Drop", () => dropTable(view)),
        ],
      ],
    }),
    tabs([
      [path, "Overview"],
      reads && [`${path}/query`, "Query"],
      whole && [`${path}/snapshots`, "Snapshots"],
      whole && [`${path}/schemas`, "Schema"],
      whole && [`${path}/partitions`, "Partitions"],
      whole && reads && [`${path}/health`, "Health"],
    ]),
    await tab(view).catch(problem),
  ];
};
