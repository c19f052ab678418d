/** The ways to read a file that the server found ambiguous. */

import { fill, h } from "../lib/dom.js";
import { field, select } from "./controls.js";

export function uploadChoices() {
  const element = h("div.stack", { hidden: true });
  let offered = [];

  return {
    element,
    /** Adds a field if the error lists choices. A file can raise one doubt after another. */
    offer({ choices }) {
      if (!choices?.length) return;
      const options = choices.map(({ option, value, example }, index) => [
        String(index),
        `${example} (${option}: ${value})`,
      ]);
      const control = select(`choice-${offered.length}`, [["", "Choose"], ...options], "", {
        required: true,
      });
      offered.push({ choices, control });
      element.append(field("Read it as", control));
      element.hidden = false;
    },
    /** The upload's options, as chosen so far. */
    chosen() {
      const chosen = offered.map(({ choices, control }) => choices[Number(control.value)]);
      return Object.fromEntries(chosen.map(({ option, value }) => [option, value]));
    },
    clear() {
      offered = [];
      fill(element);
      element.hidden = true;
    },
  };
}
