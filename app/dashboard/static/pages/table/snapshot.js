/** One snapshot: what it changed, and going back to it. */

import { h } from "../../lib/dom.js";
import { utc } from "../../lib/format.js";
import { here, pageUrl } from "../../lib/paths.js";
import { go } from "../../lib/router.js";
import { canIn } from "../../lib/session.js";
import { button, select } from "../../parts/controls.js";
import { card, later, padded } from "../../parts/page.js";
import { code, quiet } from "../../parts/values.js";
import { DEFAULT_LIMIT } from "../../query/fields.js";
import { snapshotOption } from "./chart.js";
import { diffOf } from "./diff.js";
import { rollBack } from "./rollback.js";

export function snapshotCard(view, snapshot, snapshots, labels) {
  const { table, path } = view;
  const { snapshot_id } = snapshot;
  if (!canIn(view, "read")) return null;
  const queryUrl = pageUrl(`${path}/query`, { snapshot_id, limit: DEFAULT_LIMIT });
  const mayRollBack = canIn(view, "write") && snapshot_id !== table.snapshot_id;
  return card(
    ["Snapshot", code(snapshot_id), labels],
    padded(comparison(view, snapshot, snapshots)),
    h("a.button.small", { href: queryUrl }, "Query it"),
    mayRollBack && button("Roll back to it", () => rollBack(view, snapshot), { kind: "small" }),
  );
}

function comparison({ path, query }, snapshot, snapshots) {
  const others = snapshots.filter((other) => other !== snapshot);
  const parent = others.find((other) => other.snapshot_id === snapshot.parent_id);
  const from = query.from ?? parent?.snapshot_id;
  const options = others.map((other) =>
    other === parent ? [other.snapshot_id, "The snapshot before it"] : snapshotOption(other),
  );
  if (!options.some(([id]) => id === from)) options.unshift([from ?? "", from ?? "Choose a snapshot"]);
  const onchange = ({ target }) => go(here({ snapshot: snapshot.snapshot_id, from: target.value }));
  const chooser = h(
    "label.row",
    {},
    "Changes since",
    select("from", options, from, { id: "from", onchange }),
  );
  return [
    h(
      "div.row.apart",
      {},
      others.length > 0 && chooser,
      quiet(`Committed ${utc(snapshot.committed_at)} UTC`),
    ),
    from && later(diffOf(path, from, snapshot.snapshot_id)),
  ];
}
