/** Buttons, fields and forms. */

import { fill, h } from "../lib/dom.js";
import { RequestError } from "../lib/http.js";
import { currentQuery, here } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { problem, toastError } from "./feedback.js";

const SHOWN_TIME = /^\s*(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?)(?:Z| UTC)?\s*$/;

/** If its action fails, the reason is shown. */
export function button(text, action, { kind, id, label } = {}) {
  async function onclick() {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      toastError(error);
    } finally {
      element.ariaDisabled = null;
    }
  }
  const element = h("button", { type: "button", class: kind, id, "aria-label": label, onclick }, text);
  return element;
}

export const field = (label, control, hint) =>
  h("div.field", {}, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

export const input = (name, attributes) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** An option is `[value, text]`. */
export const select = (name, options, chosen, attributes) =>
  h(
    "select",
    { name, ...attributes },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

export const checkbox = (name, label, attributes) =>
  h("label.check", {}, h("input", { type: "checkbox", name, ...attributes }), h("span", {}, label));

/** A time field's value is read as UTC, as every time is shown. */
export const timeInput = (name, attributes) =>
  input(name, { type: "datetime-local", step: 0.001, onpaste: pasteTime, ...attributes });

/** The browser's own field takes no pasted text, and a commit's time is tedious to type. */
function pasteTime(event) {
  const [, day, time] = SHOWN_TIME.exec(event.clipboardData.getData("text")) ?? [];
  if (day) event.target.value = `${day}T${time}`;
}

export const momentOf = (value) => (value ? `${value}Z` : undefined);

/** The form's field `name`, without the spaces around it. */
export function nameOf({ name }) {
  if (!name.trim()) throw invalid("name", "Give it a name.");
  return name.trim();
}

export const invalid = (name, message) => new RequestError({ message, field: name });

/** Shows a failure above the buttons, and marks the field that the server named. */
export function form(fields, buttons, submit) {
  const failure = h("div.failure");
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(failure);
    for (const control of element.elements) control.ariaInvalid = null;
    try {
      await submit(Object.fromEntries(new FormData(element, event.submitter)));
    } catch (error) {
      if (error.name === "AbortError") return;
      fill(failure, problem(error, labelsOf(element))).scrollIntoView({ block: "nearest" });
      markInvalid(element, error);
    } finally {
      element.ariaBusy = null;
    }
  }
  const element = h("form.stack", { onsubmit }, fields, failure, h("div.buttons", {}, buttons));
  return element;
}

/** By the name that the API knows each field by. */
export function labelsOf(element) {
  const labelled = [...element.querySelectorAll("label [name]")];
  const textOf = (control) => control.closest("label").querySelector("span").textContent;
  return Object.fromEntries(labelled.map((control) => [control.name.split(".").at(-1), textOf(control)]));
}

export function markInvalid(element, error) {
  const steps = error.field ? [error.field, ...error.field.split(/[.[]/)] : [];
  const control = steps.map((step) => element.elements.namedItem(step)).find((one) => one instanceof Element);
  if (!control) return;
  control.closest("details")?.setAttribute("open", "");
  control.ariaInvalid = "true";
  control.focus();
}

/** Search fields, each `[name, label]`, whose values go into the address on Enter. */
export function searchForm(fields) {
  const apply = (event) => {
    event.preventDefault();
    go(here({ ...Object.fromEntries(new FormData(element)), page: null }));
  };
  const box = ([name, label]) =>
    input(name, {
      type: "search",
      id: `search-${name}`,
      placeholder: label,
      "aria-label": label,
      value: currentQuery()[name],
      oninput: (event) => event.target.value === "" && currentQuery()[name] && apply(event),
    });
  const element = h(
    "form.row",
    { role: "search", onsubmit: apply },
    fields.map(box),
    h("button", {}, "Search"),
  );
  return element;
}

/** Links that set one parameter of the address. An option is `[value, text]`. */
export function switcher(name, options, chosen, others) {
  const option = ([value, text]) =>
    h(
      "a",
      {
        id: `${name}-${value}`,
        href: here({ ...others, [name]: value }),
        "aria-current": value === chosen && "true",
      },
      text,
    );
  return h("nav.switcher", { "aria-label": name }, options.map(option));
}
