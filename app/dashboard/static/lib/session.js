/** Who is signed in, and what to offer them. The server decides what they may do. */

import * as api from "./api.js";
import { bodyOf, send, useCsrfToken } from "./http.js";
import { ROOT } from "./paths.js";

const URL = `${ROOT}/ui/session`;
const CHANGES_DATA = ["define", "write"];

export let me = null;

async function adopt(response) {
  const session = await bodyOf(response);
  me = null;
  if (!session) return;
  useCsrfToken(session.csrf_token);
  me = { ...(await api.get("/me")), permissions: session.permissions };
}

export const resume = async () => adopt(await send("GET", URL));

/** Takes in a role or a grant that has changed since the last page. */
export async function update() {
  const known = me;
  const now = await api.get("/me");
  const { permissions } = now.role === known.role ? known : ((await bodyOf(await send("GET", URL))) ?? known);
  if (me === known) me = { ...now, permissions };
}

export const signIn = async (token) => adopt(await send("POST", URL, { body: { token } }));

export async function signOut() {
  await send("DELETE", URL);
  me = null;
}

export const can = (permission) => me.permissions.includes(permission);

export const isMe = (tenant, principal) =>
  principal.name === me.name && (tenant?.name ?? null) === (me.tenant ?? null);

/** In a tenant, and perhaps a namespace or a table there, where grants and the tenant's state count too. */
export function canIn({ tenant, namespace, table }, permission) {
  if (tenant.state !== "active" && CHANGES_DATA.includes(permission)) return false;
  if (tenant.state === "suspended" && permission === "read") return false;
  const covers = (grant) =>
    grant.table
      ? grant.namespace === namespace && grant.table === table?.name
      : namespace != null && `${namespace}\x1f`.startsWith(`${grant.namespace}\x1f`);
  const allows = (grant) =>
    permission === "read" || (grant.role === "writer" && CHANGES_DATA.includes(permission));
  return can(permission) || me.grants.some((grant) => covers(grant) && allows(grant));
}
