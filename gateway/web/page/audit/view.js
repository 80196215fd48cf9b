// The audit log: everybody's entries for an auditor, and their own for anyone else.

/** @import { Child } from "../dom.js" */
/** @import { Page } from "./types.js" */
import { AUDIT } from "../addresses.js";
import { messageOf } from "../api.js";
import { draw, fill, h } from "../dom.js";
import { pageHeading, waiting } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { chainNotice } from "./chain.js";
import { chart, chartFilter } from "./chart.js";
import { filterForm, filterOf, FilterSuggestions } from "./filters.js";
import { countActivity, search } from "./log.js";
import { headings, row } from "./rows.js";

export class AuditView {
  #heading = h("div", { class: "stack" });
  #form = h("div");
  #suggestions = new FilterSuggestions();
  #chart = h("div", { class: "audit-chart" });
  #results = h("section", { class: "card", "aria-label": "Entries" });
  element = h("div", { class: "page audit" }, this.#heading, this.#form, this.#suggestions.element, this.#chart, this.#results);

  #path = "";
  #filter = new URLSearchParams();
  /** Unknown until the gateway first answers. @type {boolean | undefined} */
  #everyone;
  #searching = new AbortController();
  #counting = new AbortController();
  #rows = h("tbody");

  /** @param {string} path the page's address */
  show(path) {
    if (path === this.#path) return;
    this.#path = path;
    this.#filter = filterOf(path);
    this.#start();
  }

  #start = () => {
    this.#drawTop();
    this.#rows = h("tbody");
    void this.#drawChart();
    fill(this.#results, waiting("Loading…"));
    this.#load(null).catch((error) => {
      const why = [h("h2", {}, "The log cannot be shown"), h("p", {}, withCode(messageOf(error)))];
      const retry = h("button", { onclick: this.#start }, "Try again");
      fill(this.#results, h("div", { class: "empty", role: "alert" }, why, retry, this.#clearLink()));
    });
  };

  /**
   * A load that another has replaced does nothing, however it ends.
   * @param {number | null} before
   */
  async #load(before) {
    this.#searching.abort();
    const { signal } = (this.#searching = new AbortController());
    try {
      const page = await search(this.#filter, before, signal);
      if (!signal.aborted) this.#add(page);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** The rows say what is wrong with a filter, so a chart that fails is only left out. */
  async #drawChart() {
    this.#counting.abort();
    const { signal } = (this.#counting = new AbortController());
    const filter = this.#filter;
    const isOneStory = filter.has("entry") || filter.has("approval");
    const activity = !isOneStory && (await countActivity(chartFilter(filter), signal).catch(() => undefined));
    if (signal.aborted) return;
    if (activity) this.#suggestions.addUsed(activity);
    fill(this.#chart, activity && chart(activity, filter));
  }

  /** @param {Page} page */
  #add({ stories, next, everyone }) {
    if (everyone && !this.#everyone) void this.#suggestions.load("");
    this.#everyone = everyone;
    this.#drawTop();
    const rows = stories.map((story) => row(story, everyone));
    const isFirst = !this.#rows.isConnected;
    this.#rows.append(...rows);
    if (this.#rows.childElementCount === 0) return fill(this.#results, this.#nothing());

    const table = h("table", { class: "stacked" }, h("thead", {}, headings()), this.#rows);
    fill(this.#results, h("div", { class: "table-wrap" }, table), this.#footer(next));
    if (!isFirst) rows[0]?.querySelector("button")?.focus();
  }

  /** @param {number | null} next */
  #footer(next) {
    const status = h("span", { role: "status" }, next ? "Newest first." : "There is nothing older.");
    const onclick = () => this.#load(next).catch((error) => fill(status, messageOf(error)));
    const older = h("button", { class: "small", onclick }, "Show older entries");
    return h("div", { class: "pager" }, status, next !== null && older);
  }

  #nothing() {
    const [title, advice] =
      this.#filter.size > 0
        ? ["No entries match", "Try fewer filters or a longer time."]
        : ["Nothing is recorded yet", "Each call to a tool appears here within a second."];
    return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, advice), this.#clearLink());
  }

  /** @returns {Child} */
  #clearLink() {
    return this.#filter.size > 0 && h("a", { class: "button", href: AUDIT }, "Show everything");
  }

  #drawTop() {
    const everyone = this.#everyone;
    const purpose = everyone
      ? "Who did what: every call, approval, sign-in and config change."
      : "What you and your agent did. Only you and the auditors see it here.";
    draw(this.#heading, everyone ?? null, () => [
      pageHeading("Audit log", everyone !== undefined && purpose),
      everyone && chainNotice(),
    ]);
    draw(
      this.#form,
      [everyone, this.#path],
      () => everyone !== undefined && filterForm(this.#filter, everyone ? this.#suggestions : undefined, this.#start),
    );
  }
}
