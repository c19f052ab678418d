/** Requests with the session's proof, and their failures as errors that people can read. */

import { duration } from "./format.js";
import { parse } from "./json.js";

export class RequestError extends Error {
  constructor(
    { message, code, field, choices, problems, job_id: jobId, retry_after_ms: retryAfterMs },
    requestId,
  ) {
    super(message);
    Object.assign(this, { code, field, choices, problems, jobId, retryAfterMs, requestId });
  }

  /** Whether the request may have been applied all the same. A job's own failure leaves no doubt. */
  get leavesDoubt() {
    return !this.jobId && (this.code === NO_ANSWER || this.code >= 500);
  }
}

const NO_ANSWER = 0;
const RATE_LIMITED = 429;
const ATTEMPTS_WHEN_LIMITED = 8;
const LONGEST_WAIT_SECONDS = 30;
const ATTEMPTS_WHEN_UNANSWERED = 3;
let csrfToken = "none";
let lastTurn = Promise.resolve();

/** Announces `refused` when the server no longer takes the session, and `limited` while a request waits its turn. */
export const sessionEvents = new EventTarget();

export function useCsrfToken(token) {
  csrfToken = token;
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** The response has its whole body. A read, or a write with a key, is sent again if its answer is lost. */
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
  const isRepeatable = method === "GET" || "Idempotency-Key" in request.headers;
  for (let attempt = 1; ; attempt++) {
    const response = await fetchWhole(url, request);
    if (response?.ok) return response;
    const failure = response ? await failureOf(response) : unanswered();
    const seconds = failure.retryAfterMs / 1000 || Number(response?.headers.get("Retry-After") ?? 1);
    if (failure.code === RATE_LIMITED && attempt < ATTEMPTS_WHEN_LIMITED && seconds <= LONGEST_WAIT_SECONDS)
      await waitTurn(failure, seconds);
    else if (failure.code === RATE_LIMITED)
      throw Object.assign(failure, {
        message: `${failure.message} Try again in ${duration(Math.max(seconds, 1))}.`,
      });
    else if (isRepeatable && failure.leavesDoubt && attempt < ATTEMPTS_WHEN_UNANSWERED)
      await pause(attempt / 4);
    else throw failure;
  }
}

/** One after another, since requests that all tried again at once would refuse each other. */
function waitTurn(failure, seconds) {
  lastTurn = lastTurn.then(() => pause(seconds));
  sessionEvents.dispatchEvent(
    new CustomEvent("limited", { detail: { message: failure.message, turn: lastTurn } }),
  );
  return lastTurn;
}

/** Null if the answer does not come, or breaks off. */
async function fetchWhole(url, request) {
  try {
    const response = await fetch(url, request);
    return response.status === 204 ? response : new Response(await response.blob(), response);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    return null;
  }
}

export const bodyOf = async (response) => (response.status === 204 ? null : parse(await response.text()));

const unanswered = () =>
  new RequestError({
    message: "The server does not answer. Check that it runs, and try again.",
    code: NO_ANSWER,
  });

async function failureOf(response) {
  if (response.status === 401) sessionEvents.dispatchEvent(new Event("refused"));
  // A proxy answers in words of its own.
  const { error } = await response.json().catch(() => ({}));
  const described = error ?? { message: `The server answered ${response.status}.`, code: response.status };
  return new RequestError(described, response.headers.get("X-Request-Id"));
}
