/** Buttons, fields and forms. */

import { fill, h } from "../lib/dom.js";
import { RequestError } from "../lib/http.js";
import { currentQuery, here } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { problem, toast } from "./feedback.js";

/** If its action fails, the reason is shown. */
export function button(text, action, { kind, id, label } = {}) {
  async function onclick() {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      toast(error.message, "bad");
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

export const checkbox = (name, label) => h("label.check", {}, h("input", { type: "checkbox", name }), label);

/** A time field's value is read as UTC, as every time is shown. */
export const timeInput = (name, attributes) =>
  input(name, { type: "datetime-local", step: "any", ...attributes });

export const invalid = (name, message) => new RequestError({ message, field: name });

/** Shows a failure above the buttons, and marks the field that the server named. */
export function form(fields, buttons, submit) {
  const failure = h("div");
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(failure);
    for (const control of element.elements) control.ariaInvalid = null;
    try {
      await submit(Object.fromEntries(new FormData(element, event.submitter)));
    } catch (error) {
      fill(failure, problem(error));
      markInvalid(element, error);
    } finally {
      element.ariaBusy = null;
    }
  }
  const element = h("form.stack", { onsubmit }, fields, failure, h("div.buttons", {}, buttons));
  return element;
}

export function markInvalid(element, error) {
  const steps = error.field?.split(/[.[]/) ?? [];
  const control = steps.map((step) => element.elements.namedItem(step)).find(Boolean);
  if (!control) return;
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
