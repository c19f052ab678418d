import { h } from "../lib/dom.js";
import { refresh } from "../lib/router.js";
import { signIn } from "../lib/session.js";
import { field, form, input } from "../parts/controls.js";
import { notice } from "../parts/feedback.js";
import { card, padded } from "../parts/page.js";
import { brand } from "../parts/sidebar.js";
import { code } from "../parts/values.js";

export function signInPage(reason) {
  const token = input("token", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  });
  const signInForm = form(
    field("Token", token, "The operator's token, or a principal's client secret."),
    h("button.primary", {}, "Sign in"),
    async (values) => {
      await signIn(values.token);
      await refresh();
    },
  );
  const firstStart = [
    "First start? The operator's token is in the file ",
    code("admin-token"),
    " in the data directory.",
  ];
  return h(
    "div.sign-in",
    {},
    h("div.brand", {}, brand()),
    card(null, padded(h("h1", {}, "Sign in"), reason && notice("warn", reason), signInForm)),
    h("small", {}, firstStart),
  );
}
