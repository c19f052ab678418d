/** Which page an address shows. A page is given a `view`: the tenant, namespace and table that it is in. */

import * as api from "./lib/api.js";
import { RequestError } from "./lib/http.js";
import { currentQuery, namespacePath, tablePath, tenantPath } from "./lib/paths.js";
import { match } from "./lib/router.js";
import { auditPage } from "./pages/audit.js";
import { droppedPage } from "./pages/dropped.js";
import { erasuresPage } from "./pages/erasures.js";
import { fleetQueryPage } from "./pages/fleet-query.js";
import { homePage } from "./pages/home.js";
import { ingestionPage } from "./pages/ingestion.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { namespacePage, tablesPage } from "./pages/namespaces.js";
import { principalPage } from "./pages/principal.js";
import { principalsPage } from "./pages/principals.js";
import { settingsPage } from "./pages/settings.js";
import { sourcePage, sourcesPage } from "./pages/sources/pages.js";
import { sqlPage } from "./pages/sql.js";
import { inTable } from "./pages/table/frame.js";
import { healthTab } from "./pages/table/health.js";
import { overviewTab } from "./pages/table/overview.js";
import { partitionsTab } from "./pages/table/partitions.js";
import { queryTab } from "./pages/table/query.js";
import { schemaTab } from "./pages/table/schema.js";
import { snapshotsTab } from "./pages/table/snapshots.js";
import { templatePage, templatesPage } from "./pages/templates.js";
import { tenantsPage } from "./pages/tenants.js";
import { viewPage } from "./pages/view.js";
import { webhookPage, webhooksPage } from "./pages/webhooks.js";

const TENANT = "/tenants/:tenant";
const NAMESPACE = `${TENANT}/namespaces/:namespace`;
const TABLE = `${NAMESPACE}/tables/:table`;

const inEitherRealm = (path, page) => ({ [path]: page, [TENANT + path]: page });

const PAGES = {
  "": homePage,
  "/tenants": tenantsPage,
  "/query": fleetQueryPage,
  "/templates": templatesPage,
  "/templates/:name": templatePage,
  "/sources": sourcesPage,
  "/sources/:name": sourcePage,
  "/webhooks": webhooksPage,
  "/webhooks/:name": webhookPage,
  ...inEitherRealm("/jobs", jobsPage),
  ...inEitherRealm("/jobs/:name", jobPage),
  ...inEitherRealm("/principals", principalsPage),
  ...inEitherRealm("/principals/:name", principalPage),
  ...inEitherRealm("/audit", auditPage),
  ...inEitherRealm("/dropped", droppedPage),
  [TENANT]: tablesPage,
  [`${TENANT}/ingestion`]: ingestionPage,
  [`${TENANT}/settings`]: settingsPage,
  [`${TENANT}/sql`]: sqlPage,
  [`${TENANT}/erasures`]: erasuresPage,
  [NAMESPACE]: namespacePage,
  [`${NAMESPACE}/views/:name`]: viewPage,
  [TABLE]: inTable(overviewTab),
  [`${TABLE}/query`]: inTable(queryTab),
  [`${TABLE}/snapshots`]: inTable(snapshotsTab),
  [`${TABLE}/schemas`]: inTable(schemaTab),
  [`${TABLE}/partitions`]: inTable(partitionsTab),
  [`${TABLE}/health`]: inTable(healthTab),
};

/** `signal` says when the page is left. */
export async function currentPage(signal) {
  for (const [pattern, page] of Object.entries(PAGES)) {
    const variables = match(pattern);
    if (variables) return page({ ...(await viewOf(variables)), query: currentQuery(), signal });
  }
  throw new RequestError({ message: "No page has this address.", code: 404 });
}

/** `realm` is the tenant's path, or empty across tenants. `path` is that of the innermost of the three. */
async function viewOf({ tenant: tenantName, namespace, table: tableName, name }) {
  const realm = tenantName ? tenantPath(tenantName) : "";
  const inNamespace = namespace && namespacePath(tenantName, namespace);
  const path = tableName ? tablePath(tenantName, namespace, tableName) : (inNamespace ?? realm);
  const [tenant, table] = await Promise.all([tenantName && api.get(realm), tableName && api.get(path)]);
  return { realm, path, tenant, namespace, table, name };
}
