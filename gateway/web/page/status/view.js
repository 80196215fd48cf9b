// The operator's view of the gateway. It asks again for as long as it is on the page.

/** @import { Status } from "./types.js" */
import { draw, h } from "../dom.js";
import { appsCard, configCard, flowsCard, summary } from "./cards.js";
import { observedCard } from "./observed.js";
import { pausesCard } from "./pauses.js";
import { storeCard } from "./store.js";

const REFRESH_MS = 2000;
const FETCH_DEADLINE_MS = 15_000;

export function statusView() {
  const failure = h("div", { role: "alert", class: "notice warn" });
  const tiles = h("dl", { class: "stats" });
  const apps = h("section", { class: "card", "aria-label": "Apps" });
  const store = h("section", { class: "card", "aria-label": "Database" });
  const flows = h("section", { class: "card", "aria-label": "Flows" });
  const config = h("section", { class: "card", "aria-label": "Config" });
  const observed = h("section", { class: "card", "aria-label": "Observed rules" });
  const pauses = pausesCard(refresh);
  const report = h("div", { class: "stack loose", hidden: true }, tiles, pauses.element, observed, apps, store, flows, config);
  const purpose = h("p", {}, "Apps, policy, database, flows and config, as this gateway sees them now.");
  const heading = h("div", { class: "page-heading" }, h("div", {}, h("h1", {}, "Status"), purpose));
  const element = h("div", { class: "page status" }, heading, failure, report);
  /** Counts fetches, so that a slow answer cannot replace a later one. */
  let latest = 0;

  /** @param {Status} status */
  function show(status) {
    report.hidden = false;
    draw(tiles, status, () => summary(status));
    pauses.show(status.pauses);
    draw(observed, status.observed, () => observedCard(status.observed));
    draw(apps, status.apps, () => appsCard(status.apps));
    draw(store, status.store, () => storeCard(status.store));
    draw(flows, status.flows, () => flowsCard(status.flows));
    draw(config, [status.config, status.version], () => configCard(status.config, status.version));
  }

  async function refresh() {
    const sequence = ++latest;
    const { status, refusal, forbidden } = await fetchStatus();
    if (sequence < latest) return;
    if (status) show(status);
    if (forbidden) report.hidden = true;
    const title = report.hidden ? "The status cannot be shown" : "What follows is out of date";
    draw(failure, [title, refusal], () => !status && [h("strong", {}, title), h("p", {}, refusal)]);
  }

  async function follow() {
    do {
      await refresh();
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    } while (element.isConnected);
  }

  void follow();
  return element;
}

/** @returns {Promise<{status?: Status, refusal?: string, forbidden?: boolean}>} */
async function fetchStatus() {
  const signal = AbortSignal.timeout(FETCH_DEADLINE_MS);
  const response = await fetch("/_loggia/status", { signal }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body) return { status: body };
  return { refusal: body?.result?.message ?? "Loggia cannot be reached.", forbidden: response?.status === 403 };
}
