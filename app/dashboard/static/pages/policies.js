/** Settings that are inherited unless they are set: maintenance policies, and how captured changes are flushed. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { card, facts, padded } from "../parts/page.js";
import { quiet } from "../parts/values.js";
import { listOf } from "../query/request.js";

const MIB = 1024 ** 2;

// Each kind shows a value, makes its control, and reads the control's text.
const amount = (unit = 1, min = 0, max = null) => ({
  show: (value) => (value == null ? "Not set" : count(value / unit)),
  control: (name, value, placeholder) =>
    input(name, {
      type: "number",
      min,
      max,
      step: "any",
      value: value == null ? null : value / unit,
      placeholder,
    }),
  read: (text) => (unit === 1 ? Number(text) : Math.round(text * unit)),
});
const oneOf = (options, whenNull = "Not set") => ({
  show: (value) => options.find(([one]) => one === value)?.[1] ?? whenNull,
  control: (name, value, inherited) =>
    select(
      name,
      [["", inherited], ...options.map(([one, text]) => [String(one), text])],
      String(value ?? ""),
    ),
  read: (text) => options.find(([one]) => String(one) === text)[0],
});
const onOrOff = (whenNull) =>
  oneOf(
    [
      [true, "On"],
      [false, "Off"],
    ],
    whenNull,
  );
const spelled = (...names) => oneOf(names.map((name) => [name, name]));
const TEXT = {
  show: (value) => value ?? "Not set",
  control: (name, value, placeholder) => input(name, { value, placeholder }),
  read: (text) => text,
};
const NAMES = {
  show: (value) => value?.join(", ") || "None",
  control: (name, value, placeholder) => input(name, { value: value?.join(", "), placeholder }),
  read: listOf,
};

// Each is its path in the API's document, its label and its kind.
const COMPACTION = [
  ["compaction.enabled", "Automatic compaction", onOrOff()],
  ["compaction.target_file_size_bytes", "Target file size (MiB)", amount(MIB, 1 / 64, 16384)],
  ["compaction.min_files", "Small files worth compacting", amount()],
];
const CLUSTERING = [
  ["compaction.strategy", "Compaction strategy", spelled("bin-packing", "sort", "z-order", "hilbert")],
  ["compaction.columns", "Clustered by", NAMES],
];
const CLEAN_UP = [
  ["vacuum.enabled", "Automatic vacuum", onOrOff("Only for captured tables")],
  ["vacuum.retention_hours", "Hours of history kept", amount()],
  ["checkpoint.enabled", "Automatic checkpoints", onOrOff()],
  ["checkpoint.keep_versions", "Metadata versions kept", amount()],
];
const CAPTURE = [
  ["flush_seconds", "Flush after (seconds)", amount()],
  ["flush_events", "Flush at (events)", amount()],
  ["flush_mb", "Flush at (MiB)", amount()],
  ["compression", "Compression", spelled("zstd", "snappy", "gzip", "uncompressed")],
  ["row_group_mb", "Row group size (MiB)", amount()],
  ["date_format", "Format of dates in text", TEXT],
  [
    "decimal",
    "Decimal mark in text",
    oneOf([
      [".", "Point"],
      [",", "Comma"],
    ]),
  ],
];

const at = (document, path) => path.split(".").reduce((part, key) => part?.[key], document);

export const tenantPolicyCard = (view, mayChange) =>
  policyCard(
    view,
    "Maintenance policy",
    `${view.realm}/maintenance`,
    [...COMPACTION, ...CLEAN_UP],
    mayChange,
  );

export const tablePolicyCard = (view, mayChange) =>
  policyCard(
    view,
    "Maintenance policy",
    `${view.path}/maintenance`,
    [...COMPACTION, ...CLUSTERING, ...CLEAN_UP],
    mayChange,
  );

export const capturePolicyCard = (view, mayChange) =>
  policyCard(view, "Capture policy", `${view.realm}/cdc/settings`, CAPTURE, mayChange);

async function policyCard(view, title, path, settings, mayChange) {
  const policy = await api.get(path);
  const line = ([key, label, kind]) => [
    label,
    [kind.show(at(policy, key)), at(policy.overrides, key) != null && quiet(" (set here)")],
  ];
  const edit = () => change(changesTo(view), title, path, settings);
  const label = `Change the ${title.toLowerCase()}`;
  return card(
    title,
    padded(facts(settings.map(line))),
    mayChange && button("Change", edit, { kind: "small", label }),
  );
}

async function change(changes, title, path, settings) {
  const policy = await api.get(path);
  const controls = settings.map(([key, , kind]) => {
    const own = at(policy.overrides, key);
    const inherited = own == null ? `Inherited: ${kind.show(at(policy, key))}` : "Inherited";
    return kind.control(key, own, inherited);
  });
  const shown = controls.map(({ value }) => value);
  ask({
    title: `Change the ${title.toLowerCase()}`,
    fields: h(
      "div.fields",
      {},
      settings.map(([, label], index) => field(label, controls[index])),
    ),
    action: "Save",
    wide: true,
    async run() {
      // The call replaces all that is set, and must not undo what someone has set since.
      const { overrides } = await api.get(path);
      settings.forEach(([key, , kind], index) => {
        const text = controls[index].value;
        if (text === shown[index]) return;
        const [name, group] = key.split(".").toReversed();
        const holder = group ? (overrides[group] ??= {}) : overrides;
        holder[name] = text === "" ? undefined : kind.read(text);
      });
      await changes.put(path, overrides);
      return `Saved the ${title.toLowerCase()}.`;
    },
  });
}
