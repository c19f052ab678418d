/** A principal's grants, and the restrictions that a reader's may carry. */

import * as api from "../lib/api.js";
import { changesTo } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { dotted, named } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { memberPath, tablePath, viewPath } from "../lib/paths.js";
import { refresh } from "../lib/router.js";
import { button, field, invalid, select } from "../parts/controls.js";
import { announce, ask, beSure, stayOpen } from "../parts/dialog.js";
import { empty, notice, problem, toast } from "../parts/feedback.js";
import { grid, loadPage, pagedGrid } from "../parts/grid.js";
import { card } from "../parts/page.js";
import { namespaceOptions, tabularsOf } from "../parts/tabulars.js";
import { badge, code, codes, quiet, tag } from "../parts/values.js";
import { filterField } from "../query/fields.js";
import { filterOf } from "../query/request.js";

const ROLES = [
  ["reader", "reader"],
  ["writer", "writer"],
];
const RANKS = ["none", "reader", "writer", "admin"];
const TREATMENTS = [
  ["shown", "Shown"],
  ["hidden", "Hidden"],
  ["null", "Masked as null"],
  ["hash", "Masked by a hash"],
  ["last4", "Masked but for the last 4"],
];

const addsNothing = (principal, role) => RANKS.indexOf(principal.role) >= RANKS.indexOf(role);

export async function grantsCard(subject, realm, path) {
  const changes = changesTo(subject);
  async function revoke({ id }) {
    await changes.remove(memberPath(path, id));
    await announce("Revoked the grant.");
  }
  const table = (grant) => [
    grant.table === null ? quiet("All, and those in nested namespaces") : named(grant.table),
    grant.dropped && h("small", {}, badge("dropped"), " The grant returns if it is restored."),
  ];
  const role = (grant) => [
    tag(grant.role),
    addsNothing(subject.principal, grant.role) && h("small", {}, "Adds nothing to the role"),
  ];
  const actions = (grant) =>
    h(
      "div.actions",
      {},
      !grant.dropped && button("Change", () => setGrant(subject, realm, path, grant), { kind: "small" }),
      button("Revoke", () => revoke(grant), { kind: "small" }),
    );
  const columns = [
    ["Namespace", (grant) => dotted(grant.namespace), "name"],
    ["Table", table, "name"],
    ["Role", role],
    ["Sees", limitsOf, "prose"],
    ["", actions],
  ];
  const none = empty("key", "No grants", "A grant adds to the role, on one namespace or one table.");
  const add = button("Add a grant", () => setGrant(subject, realm, path), { kind: "small" });
  return card("Grants", pagedGrid(columns, await loadPage(path), none), add);
}

function limitsOf({ filter, columns, masks, applies }) {
  const masked = Object.keys(masks ?? {});
  const limits = [
    applies === false && notice("warn", "This no longer fits the table, so its reader is refused."),
    filter && h("div", {}, "Rows where ", code(asText(filter))),
    columns && h("div", {}, "Only ", codes(columns)),
    masked.length > 0 && h("div", {}, "Masked: ", codes(masked)),
  ].filter(Boolean);
  return limits.length ? limits : quiet("Everything");
}

const isRestricted = ({ filter, columns, masks }) => Boolean(filter || columns || masks);

/** With `listed`, its target is fixed. A target that has a grant already starts from that one, which is replaced. */
async function setGrant(subject, realm, path, listed) {
  const { tenant, principal } = subject;
  const changes = changesTo(subject);
  const namespaces = listed ? [[listed.namespace, dotted(listed.namespace)]] : await namespaceOptions(realm);
  const role = select("role", ROLES, listed?.role, { onchange: () => load(showRestriction) });
  const namespace = select("namespace", namespaces, null, {
    required: true,
    onchange: () => load(listTables),
  });
  const table = select("table", [], null, { onchange: () => load(showTarget) });
  const warning = h("div.stack.tight");
  const slot = h("div.stack");
  let tabulars = [];
  let held;
  let loading = Promise.resolve();
  // Null until the table's columns are shown, so that a restricted grant is never sent without its restriction.
  let termsOf = null;

  function load(step) {
    termsOf = null;
    slot.ariaBusy = "true";
    loading = loading
      .then(step)
      .catch((error) => fill(slot, problem(error)))
      .finally(() => (slot.ariaBusy = null));
  }

  async function listTables() {
    tabulars = namespace.value ? await tabularsOf(tenant, namespace.value) : [];
    const all = [
      ["", "All, and those in nested namespaces"],
      ...tabulars.map(({ name }) => [name, named(name)]),
    ];
    const offered = listed ? all.filter(([name]) => name === (listed.table ?? "")) : all;
    if (!offered.length) throw invalid("table", `${listed.table} is no longer there.`);
    fill(
      table,
      offered.map(([value, text]) => h("option", { value }, text)),
    );
    await showTarget();
  }

  const isOnTarget = (grant) =>
    !grant.dropped && grant.namespace === namespace.value && (grant.table ?? "") === table.value;
  const heldNow = async () => (await api.all(path)).find(isOnTarget);

  async function showTarget() {
    held = await heldNow();
    if (listed && !held) throw invalid("table", "This grant has been revoked meanwhile.");
    if (held) role.value = held.role;
    await showRestriction();
  }

  async function showRestriction() {
    const advice = `${principal.name} has the role ${principal.role}, which allows this on every table already. A grant takes nothing away: to limit it to its grants, change its role to none.`;
    fill(
      warning,
      addsNothing(principal, role.value) && notice("warn", advice),
      held &&
        !listed &&
        notice("warn", `${principal.name} has a grant on this already. It is shown here, and is replaced.`),
    );
    const target = tabulars.find(({ name }) => name === table.value);
    if (!target || role.value !== "reader" || principal.role !== "none") {
      fill(slot);
      termsOf = () => ({});
      return;
    }
    const { columns } = await api.get(
      (target.isView ? viewPath : tablePath)(tenant.name, target.namespace, target.name),
    );
    const restriction = restrictionFields(columns, held ?? {});
    fill(slot, restriction.fields);
    termsOf = restriction.termsOf;
  }

  load(listTables);
  await loading;
  ask({
    title: listed ? "Change the grant" : "Add a grant",
    fields: [
      h("div.fields.roomy", {}, field("Role", role), field("Namespace", namespace), field("Table", table)),
      warning,
      slot,
    ],
    action: listed ? "Save" : "Grant",
    wide: true,
    async run() {
      await loading;
      if (!termsOf) throw stayOpen(slot);
      const terms = termsOf();
      const grant = { role: role.value, namespace: namespace.value, table: table.value || null, ...terms };
      if (held && isRestricted(held) && !isRestricted(terms))
        await beSure({
          title: "Lift the restriction?",
          text: `${principal.name} will see every row and every column of ${held.table}, unmasked.`,
          action: "Lift it",
        });
      if (JSON.stringify(await heldNow()) !== JSON.stringify(held)) {
        load(showTarget);
        throw invalid("table", "The grant changed meanwhile, so nothing was done. Above is what it is now.");
      }
      return changes.post(path, grant);
    },
    then(granted) {
      if (granted.warning) toast("Granted, but it adds nothing to the role.", "warn");
      else toast(held ? "Saved the grant." : "Granted.");
      return refresh();
    },
  });
}

function restrictionFields(columns, held) {
  const masks = new Map(Object.entries(held.masks ?? {}));
  const treatmentOf = (name) =>
    held.columns && !held.columns.includes(name) ? "hidden" : (masks.get(name) ?? "shown");
  const pickers = new Map(
    columns.map(({ name }) => [
      name,
      select(null, TREATMENTS, treatmentOf(name), { "aria-label": `Access to ${name}` }),
    ]),
  );
  const shownColumns = [
    ["Column", ({ name, type }) => [h("strong", {}, named(name)), h("small", {}, type)], "name"],
    ["For this reader", ({ name }) => pickers.get(name)],
  ];

  function termsOf() {
    const chosen = [...pickers].map(([name, { value }]) => [name, value]);
    const shown = chosen.filter(([, treatment]) => treatment !== "hidden");
    if (!shown.length) throw invalid("columns", "Show at least one column.");
    // A mask on a struct's field has no place in this form, and stays.
    const isOnField = ([path]) => shown.some(([name]) => path.startsWith(`${name}.`)) && !pickers.has(path);
    const masked = [
      ...shown.filter(([, treatment]) => treatment !== "shown"),
      ...[...masks].filter(isOnField),
    ];
    return {
      filter: filterOf(filter.querySelector("textarea").value),
      columns: held.columns || shown.length < chosen.length ? shown.map(([name]) => name) : undefined,
      masks: masked.length ? Object.fromEntries(masked) : undefined,
    };
  }

  const filter = filterField(held.filter && asText(held.filter), columns, "Only the rows that match");
  return { fields: [filter, grid(shownColumns, columns)], termsOf };
}
