/** Starts the dashboard, and shows the page that the address names. */

import { fill, h, refill } from "./lib/dom.js";
import { sessionEvents } from "./lib/http.js";
import { keepsDigits } from "./lib/json.js";
import * as router from "./lib/router.js";
import * as session from "./lib/session.js";
import { failedPage } from "./pages/failed.js";
import { signInPage } from "./pages/sign-in.js";
import { closeDialogs } from "./parts/dialog.js";
import { problem, showWaiting } from "./parts/feedback.js";
import { listenForShortcuts } from "./parts/shortcuts.js";
import { sidebar } from "./parts/sidebar.js";
import { currentPage } from "./routes.js";

const app = document.getElementById("app");
let leaving = new AbortController();
let checkingSession = false;
let shown;

async function render({ top = null, notice } = {}) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (!session.me || location.href !== shown) closeDialogs();
  shown = location.href;
  app.ariaBusy = "true";
  const content = session.me ? await loadPage(signal).catch(failedPage) : signInPage(notice);
  if (signal.aborted) return;
  const main = h("main", { tabindex: -1 }, content);
  const keptFocus = refill(app, session.me && sidebar(), main);
  if (!keptFocus) (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  if (top !== null) scrollTo(0, top);
  const names = [...main.querySelectorAll(".tabs [aria-current], h1, .crumbs a")].reverse();
  document.title = [...names.map((element) => element.textContent), "Lakeward"].join(" · ");
  app.ariaBusy = "false";
}

async function loadPage(signal) {
  const isFirst = !app.querySelector(".sidebar");
  if (isFirst) fill(app, sidebar(), h("main", {}, h("p.loading", {}, "Loading…")));
  else await session.update();
  return currentPage(signal);
}

/** The session has ended, or another tab has replaced it. */
async function checkSession() {
  if (!session.me || checkingSession) return;
  checkingSession = true;
  leaving.abort();
  try {
    await session.resume();
    await render({ notice: "Your session has ended. Sign in again to go on where you were." });
  } catch (error) {
    showAlone(error);
  } finally {
    checkingSession = false;
  }
}

function showAlone(error) {
  fill(app, h("main", {}, problem(error)));
  app.ariaBusy = "false";
}

try {
  if (!keepsDigits) throw new Error("This browser would round 64-bit numbers. Use a newer one.");
  sessionEvents.addEventListener("limited", ({ detail }) => showWaiting(detail.message, detail.turn));
  await session.resume();
  sessionEvents.addEventListener("refused", checkSession);
  listenForShortcuts();
  router.start(render);
  await render();
} catch (error) {
  showAlone(error);
}
