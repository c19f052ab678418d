/** A query of one table, now or at a point in time. */

import * as api from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { field, select, timeInput } from "../../parts/controls.js";
import { link, quiet } from "../../parts/values.js";
import { filterField, shapeFields } from "../../query/fields.js";
import { requestOf } from "../../query/request.js";
import { pruning } from "../../query/results.js";
import { workbench } from "../../query/workbench.js";
import { snapshotOption } from "./chart.js";

export async function queryTab(view) {
  const { table, path, query } = view;
  // History and files would tell a restricted reader of the hidden rows.
  const whole = !table.restricted;
  const points = whole && (await pointsOf(view));
  const fields = [filterField(query.filter, table.columns), h("div.fields", {}, shapeFields(query), points)];
  const notesOn = ({ snapshot_id }) =>
    whole &&
    snapshot_id &&
    quiet("At snapshot ", link(`${path}/snapshots`, snapshot_id, { snapshot: snapshot_id }));
  async function plan({ filter, snapshot_id, as_of, ref }) {
    const planned = await api.post(`${path}/plan`, { filter, snapshot_id, as_of, ref });
    return [pruning(planned.files_matched, planned.files_total, "A query would read"), notesOn(planned)];
  }
  const bench = { path: `${path}/query`, name: table.name, fields, requestOf, notesOn };
  return workbench(view, { ...bench, plan: whole && plan });
}

async function pointsOf({ path, query }) {
  const [snapshots, refs] = await Promise.all([api.get(`${path}/snapshots`), api.all(`${path}/refs`)]);
  return pointFields(query, snapshots.items, refs);
}

/** The kind of point, and after it the one field that this kind needs. */
function pointFields(query, snapshots, refs) {
  const choice = (name, options) => {
    const unlisted = query[name] && !options.some(([value]) => value === query[name]);
    const offered = unlisted ? [[query[name], query[name]], ...options] : options;
    return select(name, offered, query[name], { id: name, required: true });
  };
  const commits = snapshots.map(snapshotOption);
  const kinds = {
    now: ["Now"],
    as_of: [
      "A time",
      field("Time (UTC)", timeInput("as_of", { id: "as_of", value: query.as_of, required: true })),
    ],
    snapshot_id: ["A snapshot", field("Snapshot", choice("snapshot_id", commits))],
    ref: [
      "A tag or branch",
      field(
        "Tag or branch",
        choice(
          "ref",
          refs.map(({ name }) => [name, name]),
        ),
      ),
    ],
  };
  const chosen = Object.keys(kinds).find((kind) => query[kind]) ?? "now";
  const slot = h("div.wide", {}, kinds[chosen][1]);
  const options = Object.entries(kinds).map(([kind, [text]]) => [kind, text]);
  const onchange = ({ target }) => fill(slot, kinds[target.value][1]);
  return [field("Point in time", select(null, options, chosen, { id: "point", onchange })), slot];
}
