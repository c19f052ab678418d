/** The dialogs that make a table, change its columns and partitioning, and drop it. */

import * as api from "../../lib/api.js";
import { changesTo } from "../../lib/changes.js";
import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { namespacePath, pageUrl, tablePath } from "../../lib/paths.js";
import { go } from "../../lib/router.js";
import { canIn } from "../../lib/session.js";
import { columnEditor } from "../../parts/column-editor.js";
import { checkbox, field, input, invalid, nameOf, select } from "../../parts/controls.js";
import { ask, beSure } from "../../parts/dialog.js";
import { toast } from "../../parts/feedback.js";
import { jobProgress } from "../../parts/job-progress.js";
import { listOf } from "../../query/request.js";

const FORMATS = [
  ["iceberg", "Iceberg"],
  ["delta", "Delta Lake"],
];

export const formatField = (chosen) => field("Format", select("format", FORMATS, chosen));

const partitionField = (fields) =>
  field(
    "Partitioned by",
    input("partition_by", { value: fields.join(", "), placeholder: "Nothing" }),
    "Such as country, month(created_at) or bucket(16, id).",
  );

/** The commas inside brackets do not part the list. */
const partitioningOf = (text) =>
  (text.match(/(?:\([^)]*\)|[^,])+/g) ?? []).map((item) => item.trim()).filter(Boolean);

const definitionOf = ({ name, type, required }) => ({ name, type, nullable: !required });

export function newTable({ tenant, namespace, namespaceId }) {
  const changes = changesTo({ tenant, namespaceId });
  const editor = columnEditor([], { withKey: true });
  ask({
    title: "New table",
    fields: [
      h("div.fields", {}, field("Name", input("name", { required: true })), formatField()),
      editor.element,
      h(
        "div.fields",
        {},
        partitionField([]),
        field(
          "Sorted by",
          input("sort_by", { placeholder: "Nothing" }),
          "A - before a column sorts downwards.",
        ),
      ),
    ],
    action: "Create table",
    wide: true,
    run(values) {
      const rows = editor.rows();
      return changes.post(`${namespacePath(tenant.name, namespace)}/tables`, {
        name: nameOf(values),
        format: values.format,
        columns: rows.map(definitionOf),
        primary_key: rows.filter((row) => row.key).map((row) => row.name),
        partition_by: partitioningOf(values.partition_by),
        sort_by: listOf(values.sort_by) ?? [],
      });
    },
    then: ({ name }) => go(pageUrl(tablePath(tenant.name, namespace, name))),
  });
}

function schemaChangeOf(columns, rows) {
  const kept = rows.filter((row) => row.original);
  const names = (test) => kept.filter(test).map((row) => row.original.name);
  const changed = (key) =>
    Object.fromEntries(
      kept.filter((row) => row[key] !== row.original[key]).map((row) => [row.original.name, row[key]]),
    );
  const change = {
    add: rows.filter((row) => !row.original).map(definitionOf),
    drop: columns.filter((column) => !kept.some((row) => row.original === column)).map(({ name }) => name),
    rename: changed("name"),
    change_type: changed("type"),
    make_required: names((row) => row.required && row.original.nullable),
    make_optional: names((row) => !row.required && !row.original.nullable),
  };
  return Object.fromEntries(Object.entries(change).filter(([, part]) => Object.keys(part).length));
}

export function changeColumns(view) {
  const { table, path } = view;
  const changes = changesTo(view);
  const editor = columnEditor(table.columns);
  const progress = jobProgress();
  ask({
    title: `Change the columns of ${table.name}`,
    fields: [editor.element, progress.element],
    action: "Save",
    wide: true,
    async run() {
      const change = schemaChangeOf(table.columns, editor.rows());
      if (!Object.keys(change).length) return "Left the columns as they are.";
      const { breaking } = await changes.preview(`${path}/schema`, change, "PATCH");
      if (breaking.length && !canIn(view, "write"))
        throw invalid(
          null,
          `Only a writer can make this change to ${breaking[0].column}: ${breaking[0].reason}.`,
        );
      if (breaking.length)
        await beSure({
          title: `Migrate ${table.name}?`,
          text: [
            breaking.map(({ column, reason }) =>
              h("p", {}, "The column ", h("strong", {}, column), `: ${reason}.`),
            ),
            h("p", {}, "Programs that read the table may need to change. A rollback undoes it."),
          ],
          action: "Migrate",
        });
      await changes.run(
        progress,
        `${path}/schema`,
        { body: { ...change, migrate: breaking.length > 0 } },
        "PATCH",
      );
      return "Saved the columns.";
    },
  });
}

export function changePartitioning(view) {
  const { table, path } = view;
  const changes = changesTo(view);
  ask({
    title: `Change the partitioning of ${table.name}`,
    fields: partitionField(table.partition_by),
    action: "Save",
    async run(values) {
      if (values.partition_by === table.partition_by.join(", ")) return "Left the partitioning as it is.";
      await changes.put(`${path}/partition-spec`, { partition_by: partitioningOf(values.partition_by) });
      return "Saved the partitioning, which holds for new files.";
    },
  });
}

export async function dropTable(view) {
  const { tenant, namespace, path } = view;
  const changes = changesTo(view);
  const { name, row_count } = await api.get(path);
  const rows = row_count === null ? "its rows" : `its ${plural(row_count, "row")}`;
  ask({
    title: `Drop ${name}?`,
    fields: [
      h("p", {}, `The table goes, with ${rows} and its history. An admin can restore it for some days.`),
      field("Type the table's name", input("name", { required: true })),
      checkbox("purge", "Delete its files once it can no longer be restored"),
    ],
    action: "Drop table",
    danger: true,
    async run(values) {
      if (values.name.trim() !== name.trim()) throw invalid("name", `That is not ${name}.`);
      await changes.remove(path, { purge: "purge" in values });
    },
    then() {
      toast(`Dropped ${name}.`);
      return go(pageUrl(namespacePath(tenant.name, namespace)), { replace: true });
    },
  });
}
