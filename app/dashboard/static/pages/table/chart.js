/** A bar for each snapshot, oldest first. Each is a link, and the arrow keys step through them. */

import { h } from "../../lib/dom.js";
import { bytes, count, utc } from "../../lib/format.js";
import { here } from "../../lib/paths.js";
import { go } from "../../lib/router.js";

export const MEASURES = new Map([
  ["rows", { name: "Rows", field: "total_rows", format: count, base: 10 }],
  ["size", { name: "Size", field: "total_bytes", format: bytes, base: 2 }],
  ["files", { name: "Files", field: "total_files", format: count, base: 10 }],
]);

export const operation = (name) => h("span.operation", { "data-operation": name }, name);

/** As an option of a list. The id's start is enough to know it by. */
export const snapshotOption = ({ snapshot_id: id, committed_at, operation }) => [
  id,
  `${utc(committed_at)} · ${operation} · ${id.length > 6 ? `${id.slice(0, 6)}…` : id}`,
];

export const snapshotUrl = ({ snapshot_id }) => here({ snapshot: snapshot_id, from: null });

/** A round number at or above `most`, whose half is round too. */
function ceiling(most, base) {
  const unit = base ** Math.floor(Math.log(Math.max(most, 2)) / Math.log(base));
  return [1, 1.2, 1.5, 2, 3, 4, 6, 8, 10]
    .map((step) => step * unit)
    .find((top) => top >= Math.max(most, 2) && top % 2 === 0);
}

export function chart(newestFirst, selected, { name, field, format, base }) {
  const snapshots = newestFirst.toReversed();
  const top = ceiling(Math.max(...snapshots.map((snapshot) => snapshot[field] ?? 0)), base);
  const entry = snapshots.includes(selected) ? selected : snapshots.at(-1);
  const bar = (snapshot) =>
    h(
      "a",
      {
        id: `bar-${snapshot.snapshot_id}`,
        href: snapshotUrl(snapshot),
        title: `${utc(snapshot.committed_at)} UTC, ${snapshot.operation}. ${name}: ${format(snapshot[field])}`,
        tabindex: snapshot === entry ? 0 : -1,
        "aria-current": snapshot === selected && "true",
        "data-operation": snapshot.operation,
      },
      h("span", { style: { height: `${(100 * (snapshot[field] ?? 0)) / top}%` } }),
    );
  const legend = [...new Set(snapshots.map((snapshot) => snapshot.operation))].map(operation);
  return h(
    "div.chart",
    {},
    h(
      "div.scale",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((value) => h("span", {}, format(value))),
    ),
    h("nav.plot", { "aria-label": `${name} at each snapshot`, onkeydown: step }, snapshots.map(bar)),
    h(
      "footer",
      {},
      h("span", {}, utc(snapshots[0].committed_at)),
      h("span.legend", {}, legend),
      h("span", {}, utc(snapshots.at(-1).committed_at)),
    ),
  );
}

function step(event) {
  const next = {
    ArrowLeft: event.target.previousElementSibling,
    ArrowRight: event.target.nextElementSibling,
    Home: event.currentTarget.firstElementChild,
    End: event.currentTarget.lastElementChild,
  }[event.key];
  // With Alt, the arrows are the browser's own back and forward.
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  next.focus();
  go(next.href, { replace: true });
}
