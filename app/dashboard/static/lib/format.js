/** Numbers, sizes and times as people read them. Times are in UTC, as in the API. */

export const UNKNOWN = "–";

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const SPANS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

export const count = (value) => (value == null ? UNKNOWN : WHOLE.format(value.rawJSON ?? value));

export const signed = (value) => (value > 0 ? `+${count(value)}` : count(value).replace("-", "−"));

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.floor(fraction * 100 + 1e-9)}%`;

export function bytes(value) {
  if (value == null) return UNKNOWN;
  const size = Number(value.rawJSON ?? value);
  const step = Math.floor(Math.log2(Math.max(size, 1)) / 10);
  return `${SHORT.format(size / 1024 ** step)} ${SIZES[step]}`;
}

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** To the millisecond, or a query at the time that is shown for a commit would miss it. */
export const utc = (time) => new Date(time).toISOString().slice(0, -1).replace("T", " ");

export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, length] = SPANS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  return unit ? RELATIVE.format(Math.round(seconds / length), unit) : "just now";
}

/** Shows the spaces that a page would swallow, so that every name can be told apart and clicked. */
export const named = (name) =>
  name.replace(/^[\s\p{Cf}]+|[\s\p{Cf}]+$|\s{2,}/gu, (unseen) => "␣".repeat(unseen.length));

export const dotted = (namespace) => namespace.split("\x1f").map(named).join(".");

export const qualified = (namespace, name) => `${dotted(namespace)}.${named(name)}`;

export const words = (name) => name.replaceAll("_", " ");

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
