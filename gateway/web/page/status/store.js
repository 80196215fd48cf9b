// The status view's card for the database.

/** @import { Store } from "./types.js" */
import { h } from "../dom.js";
import { badge, factList, notice } from "../views/layout.js";
import { grouped } from "../words.js";
import { header } from "./cards.js";

/** @param {Store} store */
export function storeCard({ kind, writable, audit_queued, audit_unchained }) {
  const effect = "Changes, approvals and sign-ins may be refused until it does. People who are signed in can still browse and read.";
  const facts = factList([
    [kind, writable ? badge("ok", "Takes writes") : badge("danger", "Takes no writes")],
    ["Audit queue", backlog(audit_queued, "written")],
    ["Audit chain", kind === "PostgreSQL" && backlog(audit_unchained, "chained")],
  ]);
  return [header("Database"), !writable && notice("danger", "The database takes no writes", h("p", {}, effect)), facts];
}

/** @type {(entries: number, until: string) => string} */
const backlog = (entries, until) => (entries === 0 ? "Nothing waits" : `${grouped(entries)} waiting to be ${until}`);
