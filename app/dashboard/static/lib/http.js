/** Requests with the session's proof, and their failures as errors that people can read. */

import { parse } from "./json.js";

export class RequestError extends Error {
  constructor({ message, code, field }, requestId) {
    super(message);
    Object.assign(this, { code, field, requestId });
  }
}

const RATE_LIMITED = 429;
const ATTEMPTS = 8;
let csrfToken = "none";

/** Announces `refused` when the server no longer takes the session. */
export const sessionEvents = new EventTarget();

export function useCsrfToken(token) {
  csrfToken = token;
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export async function send(method, url, { body, headers, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const request = {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      "X-Lakeward-CSRF": csrfToken,
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
  };
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(url, request).catch(unreachable);
    if (response.ok) return response;
    if (response.status !== RATE_LIMITED || attempt === ATTEMPTS) throw await failureOf(response);
    await pause(Number(response.headers.get("Retry-After") ?? 1));
  }
}

export const bodyOf = async (response) => (response.status === 204 ? null : parse(await response.text()));

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new RequestError({ message: "The server does not answer. Check that it runs, and try again." });
}

async function failureOf(response) {
  if (response.status === 401) sessionEvents.dispatchEvent(new Event("refused"));
  // A proxy answers in words of its own.
  const { error } = await response.json().catch(() => ({}));
  const described = error ?? { message: `The server answered ${response.status}.`, code: response.status };
  return new RequestError(described, response.headers.get("X-Request-Id"));
}
