/** The public API, by paths below /api/v1. What changes anything goes through `changes.js`. */

import { bodyOf, pause, send } from "./http.js";
import { ROOT, withQuery } from "./paths.js";

const MAX_PAGE_SIZE = 1000;
// The change-capture protocol has these at the root.
const AT_ROOT = ["/status", "/flush"];

const url = (path, query) => withQuery(`${ROOT}${AT_ROOT.includes(path) ? "" : "/api/v1"}${path}`, query);

export const call = async (method, path, { query, ...options } = {}) =>
  bodyOf(await send(method, url(path, query), options));

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body) => call("POST", path, { body });
export const file = async (path) => (await send("GET", url(path))).blob();

/** Every page of a list that is known to be short. */
export async function all(path, query) {
  const items = [];
  let token = null;
  do {
    const page = await get(path, { ...query, page_size: MAX_PAGE_SIZE, page_token: token });
    items.push(...page.items);
    token = page.next_page_token;
  } while (token);
  return items;
}

/**
 * Follows a call that runs on Spark to its last response. Until then `onJob` is given the job and its address.
 * `onReplay` is called if an earlier request with the same key had started the job.
 */
export async function follow(method, path, { query, onJob, onReplay, ...options } = {}) {
  let response = await send(method, url(path, { ...query, wait: 0 }), options);
  if (response.headers.has("Idempotent-Replayed")) onReplay?.();
  while (response.status === 202) {
    const result = response.headers.get("Location");
    onJob?.(await bodyOf(response), result.replace(/\/result$/, ""));
    // A busy server answers without waiting.
    await pause(0.1);
    response = await send("GET", withQuery(result, { wait: 1 }), { signal: options.signal });
  }
  return response;
}

export const run = async (...request) => bodyOf(await follow(...request));
