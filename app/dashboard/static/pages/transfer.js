/** Cloning a tenant, and exporting it. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { save } from "../lib/download.js";
import { bytes, count, plural, qualified } from "../lib/format.js";
import { memberPath, pageUrl, tenantPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { button, field, input, momentOf, select, timeInput } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { toast } from "../parts/feedback.js";
import { longGrid } from "../parts/grid.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, padded } from "../parts/page.js";
import { code, copyable, quiet } from "../parts/values.js";

const FORMATS = [
  ["parquet", "Parquet"],
  ["ndjson", "NDJSON"],
  ["csv", "CSV, which cannot be imported again"],
];

const momentField = () => field("As of (UTC)", timeInput("as_of"), "Empty means the present.");

export function cloneTenant({ tenant, realm }) {
  const changes = changesTo({ tenant });
  const progress = jobProgress();
  ask({
    title: `Clone ${tenant.name}`,
    fields: [
      h(
        "p",
        {},
        "The new tenant gets its own copy of every table and view, with no history and no principals.",
      ),
      field("The new tenant's name", input("to", { required: true }), "Lowercase letters, digits, - and _."),
      momentField(),
      progress.element,
    ],
    action: "Clone",
    run: ({ to, as_of }) =>
      changes.run(progress, `${realm}/clone`, { body: { to: to.trim(), as_of: momentOf(as_of) } }),
    then(result) {
      toast(
        `Cloned ${plural(result.tables, "table")} and ${plural(result.views, "view")} into ${result.tenant}.`,
      );
      return go(pageUrl(tenantPath(result.tenant)));
    },
  });
}

export function exportTenant({ tenant, realm }) {
  const changes = changesTo({ tenant });
  const progress = jobProgress();
  const folders = tenant.allowed_locations;
  ask({
    title: `Export ${tenant.name}`,
    fields: [
      h(
        "p",
        {},
        "Writes the rows of every table at one moment, with a manifest of definitions and checksums.",
      ),
      field("Format", select("format", FORMATS)),
      momentField(),
      folders.length > 0 &&
        field(
          "Folder",
          input("location", { placeholder: "None: download the files" }),
          `A new one below ${folders.join(" or ")}.`,
        ),
      progress.element,
    ],
    action: "Export",
    run: ({ format, as_of, location }) =>
      changes.run(progress, `${realm}/export`, {
        body: { format, as_of: momentOf(as_of), location: location || undefined },
      }),
    then: ({ manifest }) => go(pageUrl(memberPath(`${realm}/jobs`, manifest.id))),
  });
}

export async function exportCard(realm, job) {
  const { location, manifest } = await api.get(`${memberPath(`${realm}/jobs`, job.id)}/result`);
  const files = manifest.tables.flatMap((table) => table.files.map((file) => ({ ...file, table })));
  async function download({ path }) {
    const name = path.split("/").at(-1);
    save(name, await api.file(memberPath(`${realm}/exports/${job.id}/files`, name)));
  }
  const columns = [
    ["Table", ({ table }) => qualified(table.namespace.join("\x1f"), table.name), "name"],
    ["File", ({ path }) => code(path), "prose"],
    ["Rows", (file) => count(file.rows), "number"],
    ["Size", (file) => bytes(file.size_bytes), "number"],
    !location && ["", (file) => button("Download", () => download(file), { kind: "small" }), "number"],
  ];
  const where = location
    ? h("p", {}, "The files are in ", copyable(location))
    : quiet(
        "They are kept for a short while. To import them later, save each at this path beside the manifest.",
      );
  const saveManifest = () => save("manifest.json", JSON.stringify(manifest, null, 2));
  return card(
    plural(files.length, "file"),
    [padded(where), files.length > 0 && longGrid(columns, files)],
    button("Download the manifest", saveManifest, { kind: "small" }),
  );
}
