/** Addresses. A resource has the same path under /ui as under /api/v1. */

export const ROOT = new URL("../../..", import.meta.url).pathname.replace(/\/$/, "");

const escaped = encodeURIComponent;

export const tenantPath = (tenant) => `/tenants/${escaped(tenant)}`;

export const namespacePath = (tenant, namespace) => `${tenantPath(tenant)}/namespaces/${escaped(namespace)}`;

export const tablePath = (tenant, namespace, table) =>
  `${namespacePath(tenant, namespace)}/tables/${escaped(table)}`;

export const viewPath = (tenant, namespace, view) =>
  `${namespacePath(tenant, namespace)}/views/${escaped(view)}`;

export const memberPath = (collection, name) => `${collection}/${escaped(name)}`;

/** Leaves out what is empty, and repeats a name for each value of a list. */
export function withQuery(url, query = {}) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");
  return given.length ? `${url}?${new URLSearchParams(given)}` : url;
}

export const pageUrl = (path, query) => withQuery(`${ROOT}/ui${path}`, query);

export const currentQuery = () => Object.fromEntries(new URLSearchParams(location.search));

/** This page, with some of its parameters changed. */
export const here = (changes) => withQuery(location.pathname, { ...currentQuery(), ...changes });
