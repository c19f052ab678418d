/** Requests that change something. Each is done once, and only to what the page showed. */

import * as api from "./api.js";

// The server refuses with these before it looks for an earlier request with the same key.
const SAY_NOTHING_OF_THE_KEY = [401, 403, 429];
const NO_ANSWER = "The server's answer did not arrive, so this may have been done, or may still be running.";
const RESEND = "Send it again to find out: it will not be done twice.";

/** Whether a failure shows that the request was not applied, now or earlier. */
export const settlesDoubt = (error) =>
  !error.leavesDoubt && Boolean(error.jobId || !SAY_NOTHING_OF_THE_KEY.includes(error.code));

/** Keeps keys for as long as the tab is open, even over a reload. */
export const keysOfTab = {
  get: (request) => sessionStorage.getItem(`key ${request}`),
  set: (request, key) => sessionStorage.setItem(`key ${request}`, key),
  delete: (request) => sessionStorage.removeItem(`key ${request}`),
};

/**
 * The API's writes, for one dialog or button.
 *
 * A name is free again once its holder is dropped, so each request has the ids of `subject`'s `tenant`,
 * `namespaceId`, `table` and `principal`. Until its outcome is known, `keys` holds its `Idempotency-Key`.
 */
export function changesTo(subject, keys = new Map()) {
  const expected = expectedIds(subject);

  async function once(send, method, path, options) {
    const request = JSON.stringify([expected, method, path, options.query, described(options.body)]);
    const key = keys.get(request) ?? newKey();
    keys.set(request, key);
    const headers = { ...expected, ...options.headers, "Idempotency-Key": key };
    try {
      const result = await send(method, path, { ...options, headers });
      keys.delete(request);
      return result;
    } catch (error) {
      if (error.leavesDoubt) error.message = `${error.requestId ? error.message : NO_ANSWER} ${RESEND}`;
      if (settlesDoubt(error)) keys.delete(request);
      throw error;
    }
  }

  return {
    post: (path, body) => once(api.call, "POST", path, { body }),
    put: (path, body) => once(api.call, "PUT", path, { body }),
    patch: (path, body) => once(api.call, "PATCH", path, { body }),
    remove: (path, query) => once(api.call, "DELETE", path, { query }),
    /** A job, shown in `progress`. */
    run: (progress, path, options, method = "POST") => once(progress.run, method, path, options),
    /** A dry run that needs no job. */
    preview: (path, body, method = "POST") =>
      api.call(method, path, { body: { ...body, dry_run: true }, headers: expected }),
    /** An upload's dry run. */
    rehearse: (path, { query, headers, ...options }) =>
      api.call("POST", path, {
        ...options,
        query: { ...query, dry_run: true },
        headers: { ...expected, ...headers },
      }),
  };
}

function expectedIds({ tenant, namespaceId, table, principal }) {
  const ids = {
    Tenant: tenant?.id,
    Namespace: namespaceId,
    Table: table?.id,
    Principal: principal?.client_id,
  };
  const known = Object.entries(ids).filter(([, id]) => id);
  return Object.fromEntries(known.map(([resource, id]) => [`Lakeward-Expected-${resource}-Id`, id]));
}

// The server compares a file's content as well.
const described = (body) => (body instanceof File ? [body.name, body.size] : body);

// `crypto.randomUUID` is missing on plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
