/** What a source's checks have found, with the SQL that mends it. */

import { h } from "../../lib/dom.js";
import { inPlainWords } from "../../lib/wording.js";
import { notice } from "../../parts/feedback.js";
import { copyable } from "../../parts/values.js";

// The labels of the source's form.
export const LABELS = {
  url: "Database URL",
  tables: "Tables",
  tenant: "Tenant",
  tenant_column: "Tenant column",
  tenant_per_schema: "A tenant for each schema",
  tenant_name: "Tenant names",
  create_tenants: "Make the tenants that are missing",
  template: "Template for them",
  shared_tables: "Shared tables",
  exclude_tables: "Tables left out",
  exclude_columns: "Columns left out",
  publication: "Publication",
  slot: "Slot",
  namespace: "Namespace",
};

export const worded = (message) => inPlainWords(message, LABELS);

export const findingOf = ({ message, fix }) => [worded(message), fix && h("div.fix", {}, copyable(fix))];

export const findings = (tone, problems) => problems.map((problem) => notice(tone, findingOf(problem)));
