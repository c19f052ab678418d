/** The SQL editor. Its query is in the address's fragment, which has room for a long one and reaches no log. */

import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { parse } from "../lib/json.js";
import { pageUrl } from "../lib/paths.js";
import { canIn } from "../lib/session.js";
import { button, field, form, input, invalid, momentOf, select, timeInput } from "../parts/controls.js";
import { toTenant } from "../parts/crumbs.js";
import { tell } from "../parts/dialog.js";
import { jobProgress } from "../parts/job-progress.js";
import { card, heading, padded } from "../parts/page.js";
import { namespaceOptions } from "../parts/tabulars.js";
import { copyable, quiet } from "../parts/values.js";
import { chartCard } from "../query/chart.js";
import { downloadButton } from "../query/download.js";
import { rowsGrid } from "../query/results.js";
import { schemaBrowser } from "../sql/browser.js";
import { newView } from "./view.js";

function fragmentOf(values) {
  const given = Object.entries(values).filter(([, text]) => text);
  return `#${new URLSearchParams(given)}`;
}

export const sqlUrl = (realm, sql) => pageUrl(`${realm}/sql`) + fragmentOf({ sql });

export async function sqlPage(view) {
  const { tenant, realm, signal } = view;
  const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const namespaces = await namespaceOptions(realm);
  const outcome = h("div.stack");
  const editor = h(
    "textarea.sql",
    { name: "sql", id: "sql", required: true, autofocus: true, spellcheck: "false", placeholder: "SELECT …" },
    asked.sql,
  );
  const valuesNow = () => Object.fromEntries(new FormData(element));

  function insert(text) {
    editor.setRangeText(text, editor.selectionStart, editor.selectionEnd, "end");
    editor.focus();
  }

  async function run(values) {
    const address = location.pathname + fragmentOf(values);
    if (address !== location.pathname + location.hash) history.pushState(null, "", address);
    const body = requestOf(values);
    const progress = jobProgress();
    fill(outcome, progress.element);
    const path = `${realm}/sql`;
    // With a job of its own, the result can be downloaded as it is shown.
    const headers = { "Cache-Control": "no-cache" };
    const result = await progress.run("POST", path, { body, headers, signal });
    const title = [plural(result.rows.length, "row"), result.truncated && quiet("of more")];
    const save = downloadButton({ path, name: "query", body, result, job: progress.address() });
    fill(outcome, card(title, rowsGrid(result), save), chartCard(result));
  }

  const share = () =>
    tell(
      "A link to this query",
      h("p", {}, "It runs the query for whoever opens it, with their own rights."),
      copyable(location.origin + location.pathname + fragmentOf(valuesNow())),
    );
  const definable = namespaces.filter(([namespace]) => canIn({ tenant, namespace }, "define"));
  function saveAsView() {
    const { sql, namespace, as_of, parameters } = valuesNow();
    if (as_of || parameters.trim())
      throw new Error("A view has no time and no parameters. Clear those fields first.");
    // A view finds its tables in its own namespace, so in any other it would be another query.
    const possible = definable.filter(([name]) => !namespace || name === namespace);
    if (!possible.length) throw new Error("You cannot make a view in the namespace that the tables are in.");
    newView({ tenant, namespace }, sql, possible);
  }
  const usualNamespace = asked.namespace ?? (namespaces.length === 1 ? namespaces[0][0] : "");
  const fields = [
    field("Query", editor, "One SELECT in Spark SQL."),
    h(
      "div.fields.roomy",
      {},
      field(
        "Tables are in",
        select("namespace", [["", "Their named namespace"], ...namespaces], usualNamespace),
      ),
      field("As of (UTC)", timeInput("as_of", { value: asked.as_of })),
      field(
        "Parameters",
        input("parameters", { value: asked.parameters, placeholder: '{"since": "2026-01-01"}' }),
      ),
    ),
  ];
  const buttons = [
    h("button.primary", { id: "run" }, "Run query"),
    button("Share", share),
    definable.length > 0 && button("Save as a view", saveAsView),
    h("small.keys", {}, "Ctrl+Enter runs the query"),
  ];
  const element = form(fields, buttons, run);
  if (asked.sql) element.dispatchEvent(new SubmitEvent("submit"));
  return [
    heading("SQL", { crumbs: toTenant(view) }),
    h(
      "div.beside",
      {},
      h("div.stack", {}, card(null, padded(element)), outcome),
      card("Tables", schemaBrowser(tenant, namespaces, insert)),
    ),
  ];
}

function requestOf({ sql, namespace, as_of, parameters }) {
  let bound;
  try {
    bound = parameters.trim() ? parse(parameters) : undefined;
  } catch (error) {
    throw invalid("parameters", `The parameters are not JSON: ${error.message}`);
  }
  return { sql, namespace: namespace || undefined, as_of: momentOf(as_of), parameters: bound };
}
