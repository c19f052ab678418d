/** Keeps the page and the address bar in step. */

import { ROOT } from "./paths.js";

const BASE = `${ROOT}/ui`;
let show;

export function start(render) {
  show = render;
  // The browser would scroll before the page has loaded.
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => show({ top: history.state?.top ?? 0 }));
  document.addEventListener("click", followLink);
}

export const refresh = () => show();

export function go(url, { replace = false, state = null } = {}) {
  const to = new URL(url, location.href);
  const top = to.pathname === location.pathname ? null : 0;
  history.replaceState({ ...history.state, top: scrollY }, "");
  history[replace || to.href === location.href ? "replaceState" : "pushState"](state, "", to);
  return show({ top });
}

export const currentPath = () => location.pathname.slice(BASE.length).replace(/\/$/, "");

/** The variables of a pattern such as `/tenants/:tenant` in the current path, or null. */
export function match(pattern) {
  const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(currentPath());
  const variables = Object.entries(found?.groups ?? {});
  try {
    return found && Object.fromEntries(variables.map(([name, text]) => [name, decodeURIComponent(text)]));
  } catch {
    // A stray % names nothing.
    return null;
  }
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || elsewhere || event.defaultPrevented || !link.href.startsWith(`${location.origin}${BASE}/`))
    return;
  event.preventDefault();
  go(link.href);
}
