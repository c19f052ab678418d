/** Leads each role to where it starts. */

import { pageUrl, tenantPath } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { can, me } from "../lib/session.js";
import { empty } from "../parts/feedback.js";
import { card, heading } from "../parts/page.js";

export function homePage() {
  if (me.tenant) return go(pageUrl(tenantPath(me.tenant)), { replace: true });
  if (can("list tenants")) return go(pageUrl("/tenants"), { replace: true });
  const advice = `The role ${me.role} reads only /metrics. Sign in with another credential to see tenants.`;
  return [heading("Welcome"), card(null, empty("key", "Nothing to show for this role", advice))];
}
