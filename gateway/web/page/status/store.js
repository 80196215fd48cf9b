// The status view's card for the database.

/** @import { Store } from "./types.js" */
import { h } from "../dom.js";
import { badge, header, notice } from "./cards.js";

/** @param {Store} store */
export function storeCard({ kind, writable, audit_queued, audit_unchained }) {
  const effect = "Changes, approvals and sign-ins may be refused until it does. People who are signed in can still browse and read.";
  const facts = h(
    "dl",
    { class: "facts" },
    [h("dt", {}, kind), h("dd", {}, badge(writable ? ["ok", "Takes writes"] : ["danger", "Takes no writes"]))],
    [h("dt", {}, "Audit queue"), h("dd", {}, waiting(audit_queued, "written"))],
    kind === "PostgreSQL" && [h("dt", {}, "Audit chain"), h("dd", {}, waiting(audit_unchained, "chained"))],
  );
  return [header("Database"), !writable && notice("danger", "The database takes no writes", h("p", {}, effect)), facts];
}

/** @type {(entries: number, until: string) => string} */
const waiting = (entries, until) => (entries === 0 ? "Nothing waits" : `${entries.toLocaleString("en")} waiting to be ${until}`);
