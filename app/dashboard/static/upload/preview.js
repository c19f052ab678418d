/** Shows how a file would be read, and takes the answers to what it leaves open. */

import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { withoutOptions } from "../lib/wording.js";
import { labelsOf } from "../parts/controls.js";
import { problem } from "../parts/feedback.js";
import { grid } from "../parts/grid.js";
import { progressBar } from "../parts/job-progress.js";
import { typePicker } from "../parts/type-picker.js";
import { quiet } from "../parts/values.js";
import { valueColumn } from "../query/results.js";
import { choiceButton, readOptions } from "./options.js";

const ROWS_SHOWN = 8;

/** `dryRun` is given the query and a signal, and gives null while there is no file to read. */
export function uploadPreview(dryRun) {
  const options = readOptions();
  const question = h("div.stack.tight");
  const rows = h("div.stack.tight");
  const element = h("div.stack.preview", { hidden: true }, question, rows, options.element);
  let types = new Map();
  let isRetargeted = false;
  let stopping = new AbortController();
  let reading = Promise.resolve(null);

  const query = () => ({
    ...options.query(),
    types: types.size ? JSON.stringify(Object.fromEntries(types)) : null,
  });

  function refresh() {
    stopping.abort();
    stopping = new AbortController();
    reading = read(stopping.signal);
  }

  async function read(signal) {
    // Nothing may move yet: leaving a field starts this, perhaps in the middle of a click on Load.
    element.ariaBusy = "true";
    let preview = null;
    try {
      preview = await dryRun(query(), signal);
      const proposed = preview?.columns.filter((column) => column.proposed_type) ?? [];
      for (const { name, proposed_type } of proposed) types.set(name, proposed_type);
      if (proposed.length) preview = await dryRun(query(), signal);
      if (signal.aborted) return null;
      fill(question);
      fill(rows, preview && shown(preview));
      element.hidden = !preview;
    } catch (error) {
      if (signal.aborted) return null;
      preview = null;
      if (isRetargeted && error.field === "types" && types.size) {
        types = new Map();
        return read(signal);
      }
      ask(error);
    }
    isRetargeted = false;
    element.ariaBusy = null;
    return preview;
  }

  function ask(error) {
    const choices = [...(error.choices ?? [])];
    if (/\bPass types\b/.test(error.message) && !choices.some(({ option }) => option === "types")) {
      const asText = JSON.stringify(Object.fromEntries([...types, [error.field, "string"]]));
      choices.push({ option: "types", value: asText, example: "text" });
    }
    const message = withoutOptions(error.message);
    // An error that names options and lists no choices is settled in their fields.
    if (!choices.length && message !== error.message) options.element.open = true;
    const buttons = choices.map((choice) => choiceButton(choice, () => choose(choice)));
    const reason = problem(Object.assign(error, { message }), labelsOf(options.element), choices.length > 0);
    fill(
      question,
      reason,
      buttons.length > 0 && h("div.choices", { role: "group", "aria-label": "Read it as" }, buttons),
    );
    // The types stay, so that one which does not fit can be changed back.
    rows.querySelectorAll("tbody tr, .summary").forEach((stale) => stale.remove());
    element.hidden = false;
  }

  function choose({ option, value }) {
    if (option === "types") types = new Map(Object.entries(JSON.parse(value)));
    else options.set(option, value);
    refresh();
  }

  function shown({ columns, sample, rows: count }) {
    const retype = (name) => (type) => {
      types.set(name, type);
      refresh();
    };
    const column = (one) => {
      const [title, ...rest] = valueColumn(one);
      if (!one.new) return [title, ...rest];
      return [[title[0], typePicker(`Type of ${one.name}`, one.type, retype(one.name)).element], ...rest];
    };
    const first = count > ROWS_SHOWN ? `, of which these are the first` : "";
    return [
      h("p.summary", {}, h("strong", {}, plural(count, "row")), quiet(`${first}. Nothing is stored yet.`)),
      grid(columns.map(column), sample.slice(0, ROWS_SHOWN)),
    ];
  }

  options.element.addEventListener("change", refresh);
  return {
    element,
    query,
    refresh,
    /** For another file. */
    restart() {
      options.clear();
      types = new Map();
      fill(rows);
      fill(question, h("div.progress", {}, h("div.row", {}, progressBar({}), "Reading the file…")));
      element.hidden = false;
      refresh();
    },
    /** For another table, which may have the columns already, with types of its own. */
    retarget() {
      isRetargeted = true;
      refresh();
    },
    /** The newest preview, or null if the file cannot be read so. */
    async settled() {
      let awaited;
      while (awaited !== reading) await (awaited = reading);
      return awaited;
    },
    stop: () => stopping.abort(),
  };
}
