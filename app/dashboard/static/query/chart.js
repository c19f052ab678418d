/** Bars or a line of one numeric column of a result, by another column. */

import { fill, h, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { field, select } from "../parts/controls.js";
import { card, padded } from "../parts/page.js";
import { quiet } from "../parts/values.js";
import { isNumeric } from "./results.js";

const MOST_POINTS = { bars: 30, line: 1000 };
const KINDS = [
  ["bars", "Bars"],
  ["line", "Line"],
];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const isTemporal = ({ type }) => /^(date|timestamp)/.test(type);

/** Nothing, unless the result has something to compare. */
export function chartCard({ columns, rows }) {
  const numeric = columns.filter(isNumeric);
  if (rows.length < 2 || columns.length < 2 || !numeric.length) return null;
  const options = (some) => some.map(({ name }) => [name, name]);
  const usualLabel = columns.find((column) => !isNumeric(column)) ?? columns[0];
  const kind = select(null, KINDS, isTemporal(usualLabel) ? "line" : "bars", { onchange: draw });
  const label = select(null, options(columns), usualLabel.name, { onchange: draw });
  const value = select(null, options(numeric), numeric.at(-1).name, { onchange: draw });
  const slot = h("div.stack.tight");

  function draw() {
    const most = MOST_POINTS[kind.value];
    const all = rows.map((row) => pointOf(row[label.value], row[value.value]));
    const points = all.filter(({ number }) => Number.isFinite(number)).slice(0, most);
    const isByTime = isTemporal(columns.find(({ name }) => name === label.value));
    fill(
      slot,
      points.length > 0 && (kind.value === "bars" ? bars(points) : line(points, isByTime)),
      points.length < rows.length &&
        quiet(
          `This shows ${count(points.length)} of the ${count(rows.length)} rows: the first that have a number.`,
        ),
    );
  }

  draw();
  const controls = h("div.fields", {}, field("Chart", kind), field("Values", value), field("By", label));
  return card(null, padded(controls, slot));
}

const pointOf = (label, value) => ({
  label: asText(label),
  text: asText(value),
  number: value === null ? NaN : Number(asText(value)),
});

/** The scale always has zero on it. */
function scaleOf(points) {
  const numbers = points.map(({ number }) => number);
  const low = Math.min(0, ...numbers);
  const high = Math.max(0, ...numbers);
  return { low, high, share: (number) => (100 * (number - low)) / (high - low || 1) };
}

function bars(points) {
  const { share } = scaleOf(points);
  const bar = ({ label, text, number }) => {
    const style = {
      marginLeft: `${share(Math.min(number, 0))}%`,
      width: `${Math.abs(share(number) - share(0))}%`,
    };
    return h(
      "li",
      {},
      h("span", { title: label }, label),
      h("span", {}, h("i", { style })),
      h("span", {}, text),
    );
  };
  return h("ul.bars", { "aria-label": "Chart" }, points.map(bar));
}

function line(points, isByTime) {
  const placed = points.map((point, index) => ({ ...point, at: isByTime ? timeOf(point.label) : index }));
  const ordered = placed.filter(({ at }) => Number.isFinite(at)).toSorted((a, b) => a.at - b.at);
  if (!ordered.length) return null;
  const first = ordered[0];
  const last = ordered.at(-1);
  const { low, high, share } = scaleOf(ordered);
  const across = (at) => (100 * (at - first.at)) / (last.at - first.at || 1);
  const path = ordered.map(({ at, number }) => `${across(at)},${100 - share(number)}`).join(" ");
  const drawing = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Chart" };
  return h(
    "div.chart.line",
    {},
    h(
      "div.scale",
      {},
      [high, (high + low) / 2, low].map((number) => h("span", {}, COMPACT.format(number))),
    ),
    h("div.plot", {}, svg("svg", drawing, svg("polyline", { points: path }))),
    h("footer", {}, h("span", {}, first.label), h("span", {}, last.label)),
  );
}

const timeOf = (text) => Date.parse(/T[^Z]*$/.test(text) ? `${text}Z` : text);
