/** The dialog that adds a Postgres source or changes one, once its checks pass. */

import * as api from "../../lib/api.js";
import { changesTo } from "../../lib/changes.js";
import { fill, h } from "../../lib/dom.js";
import { dotted, plural } from "../../lib/format.js";
import { memberPath, pageUrl } from "../../lib/paths.js";
import { go } from "../../lib/router.js";
import { checkbox, field, input, invalid, nameOf, select } from "../../parts/controls.js";
import { ask, beSure } from "../../parts/dialog.js";
import { codes } from "../../parts/values.js";
import { listOf } from "../../query/request.js";
import { formatField } from "../table/definition.js";
import { LABELS, findings } from "./checks.js";

const ROUTINGS = [
  ["tenant_column", "A tenant for each value of a column"],
  ["tenant_per_schema", LABELS.tenant_per_schema],
  ["tenant", "One tenant for all rows"],
];
// Another value would be another source.
const FIXED = [
  "routing",
  "tenant",
  "tenant_column",
  "tenant_name",
  "namespace",
  "format",
  "publication",
  "slot",
];
const LISTS = ["tables", "shared_tables", "exclude_tables", "exclude_columns"];

/** Without `source`, a new one. */
export async function editSource(source) {
  const changes = changesTo({});
  const templates = (await api.all("/templates")).map(({ name }) => [name, name]);
  const was = source
    ? { ...source, tables: source.table_patterns, namespace: dotted(source.namespace), url: "" }
    : {};
  const text = (name, placeholder, hint, attributes) =>
    field(
      LABELS[name],
      input(name, { value: [was[name] ?? []].flat().join(", "), placeholder, ...attributes }),
      hint,
    );
  const routed = {
    tenant_column: text("tenant_column", "customer_id", null, { required: true }),
    tenant: text("tenant", null, null, { required: true }),
  };
  const usual = ROUTINGS.find(([name]) => was[name])?.[0] ?? "tenant_column";
  const routing = h("div", {}, routed[usual]);
  const onchange = ({ target }) => fill(routing, routed[target.value]);
  const outcome = h("div.stack.tight");
  const urlHint = source
    ? "Leave it empty to keep it."
    : "It is stored encrypted, and the password is never shown again.";
  const fields = [
    !source && field("Name", input("name", { required: true })),
    text("url", source?.url ?? "postgresql://user:password@host/database", urlHint, { required: !source }),
    h(
      "div.fields",
      {},
      field("Routing", select("routing", ROUTINGS, usual, { onchange })),
      routing,
      text("tables", "public.*", "Names or patterns, with commas between."),
      text("tenant_name", "{value}", "Such as c-{value}."),
    ),
    checkbox("create_tenants", LABELS.create_tenants, { checked: was.create_tenants }),
    h(
      "details",
      {},
      h("summary", {}, "More settings"),
      h(
        "div.fields",
        {},
        text("shared_tables", "None", "They go to the tenant global."),
        text("exclude_tables", "None"),
        text("exclude_columns", "None", "As table.column. They never leave the database."),
        field(LABELS.template, select("template", [["", "None"], ...templates], was.template ?? "")),
        text("namespace", "default"),
        formatField(was.format),
        text("publication", "Lakeward makes one"),
        text("slot", "Lakeward makes one"),
      ),
    ),
    outcome,
  ];

  async function run(values) {
    const name = source?.name ?? nameOf(values);
    const path = memberPath("/sources", name);
    // The call both makes and changes, so it must be known which of them this is.
    if (source) await api.get(path);
    else if ((await api.all("/sources")).some((one) => one.name === name))
      throw invalid("name", "A source of this name exists already.");
    const body = changed(requestOf(values), source ? shown : null);
    fill(outcome);
    const checked = await api.call("PUT", path, { body, query: { dry_run: true } }).catch((error) => {
      if (!error.problems) throw error;
      fill(outcome, findings("bad", error.problems));
      throw invalid(null, `${plural(error.problems.length, "check")} failed, and nothing was changed.`);
    });
    await confirm(name, checked, source ? "Save" : "Add source");
    await changes.put(path, body);
    return path;
  }

  const dialog = ask({
    title: source ? `Change ${source.name}` : "New source",
    fields,
    action: "Check",
    wide: true,
    run,
    then: (path) => go(pageUrl(path)),
  });
  const { elements } = dialog.querySelector("form");
  for (const name of source ? FIXED : []) elements[name]?.setAttribute("disabled", "");
  const shown = requestOf(Object.fromEntries(new FormData(dialog.querySelector("form"))));
}

function requestOf(values) {
  const given = (name) => values[name]?.trim() || null;
  return {
    url: given("url"),
    tenant: given("tenant"),
    tenant_column: given("tenant_column"),
    tenant_per_schema: values.routing === "tenant_per_schema",
    tenant_name: given("tenant_name") ?? "{value}",
    create_tenants: "create_tenants" in values,
    template: given("template"),
    namespace: (given("namespace") ?? "default").split("."),
    format: values.format,
    publication: given("publication"),
    slot: given("slot"),
    ...Object.fromEntries(LISTS.map((name) => [name, listOf(values[name]) ?? []])),
  };
}

/** Only what differs from the form as it was shown, so that someone else's change is not undone. */
function changed(request, shown) {
  const isNews = ([name, value]) =>
    shown ? JSON.stringify(value) !== JSON.stringify(shown[name]) : value !== null;
  return Object.fromEntries(Object.entries(request).filter(isNews));
}

function confirm(name, { tables, warnings }, action) {
  const mirrored = tables.filter(({ state }) => state !== "skipped");
  const skipped = tables.filter(({ state }) => state === "skipped");
  return beSure({
    title: "All checks pass",
    text: [
      h("p", {}, `${name} will mirror ${plural(mirrored.length, "table")}:`),
      codes(mirrored.map((table) => table.name)),
      skipped.length > 0 && h("p", {}, `It will skip ${plural(skipped.length, "table")}:`),
      findings("warn", [...skipped.map(({ problems }) => problems[0]), ...warnings]),
    ],
    action,
    danger: false,
  });
}
