// The operator's view of the gateway. It asks again for as long as it is on the page.

/** @import { Status } from "./types.js" */
import { request } from "../api.js";
import { draw, h } from "../dom.js";
import { pageHeading } from "../views/layout.js";
import { sleep } from "../wait.js";
import { appsCard, configCard, flowsCard, summary } from "./cards.js";
import { observedCard } from "./observed.js";
import { pausesCard } from "./pauses.js";
import { storeCard } from "./store.js";

const REFRESH_MS = 2000;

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
  const heading = pageHeading("Status", "Apps, policy, database, flows and config, as this gateway sees them now.");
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
    const { status, error } = await fetchStatus();
    if (sequence < latest) return;
    if (status) show(status);
    if (error?.cause === "role_required") report.hidden = true;
    const title = report.hidden ? "The status cannot be shown" : "What follows is out of date";
    draw(failure, [title, error?.message], () => error && [h("strong", {}, title), h("p", {}, error.message)]);
  }

  async function poll() {
    do {
      await refresh();
      await sleep(REFRESH_MS);
    } while (element.isConnected);
  }

  void poll();
  return element;
}

/** @returns {Promise<{status?: Status, error?: Error}>} */
const fetchStatus = () => request("status").then((status) => ({ status }), (error) => ({ error }));
