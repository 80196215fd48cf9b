// The audit log: everybody's entries for an auditor, and their own for anyone else.

/** @import { Child } from "../dom.js" */
/** @import { Page } from "./log.js" */
import { AUDIT } from "../addresses.js";
import { draw, fill, h } from "../dom.js";
import { withCode } from "../views/parts.js";
import { chainNotice } from "./chain.js";
import { filterForm, filterOf } from "./filters.js";
import { messageOf, search } from "./log.js";
import { headings, row } from "./rows.js";

export class AuditView {
  #heading = h("div", { class: "stack" });
  #form = h("div");
  #results = h("section", { class: "card", "aria-label": "Entries" });
  element = h("div", { class: "page audit" }, this.#heading, this.#form, this.#results);

  #path = "";
  #filter = new URLSearchParams();
  /** Unknown until the gateway first answers. @type {boolean | undefined} */
  #everyone;
  #searching = new AbortController();
  #rows = h("tbody");
  /**
   * Changes whose outcome has a row, which stands for the entry that was made before sending too.
   * @type {Set<number | undefined>}
   */
  #answered = new Set();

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
    this.#answered.clear();
    fill(this.#results, h("p", { class: "waiting", role: "status" }, h("span", { class: "spinner" }), "Loading…"));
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

  /** @param {Page} page */
  #add({ entries, next, everyone }) {
    this.#everyone = everyone;
    this.#drawTop();
    for (const { entry } of entries) this.#answered.add(entry.intent);
    const shown = entries.filter(({ seq, entry }) => entry.kind !== "intent" || !this.#answered.has(seq));
    const rows = shown.map((line) => row(line, everyone));
    const isFirst = !this.#rows.isConnected;
    this.#rows.append(...rows);
    if (this.#rows.childElementCount === 0) return fill(this.#results, this.#nothing());

    const table = h("table", { class: "stacked" }, h("thead", {}, headings(everyone)), this.#rows);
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
        ? ["No entries match", "Names must be exact. Try fewer filters or a longer time."]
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
      ? "Every call, approval, sign-in and config change. Arguments are kept only as digests."
      : "What you and your agent did. Only you and the auditors see it here.";
    draw(this.#heading, everyone ?? null, () => [
      h(
        "div",
        { class: "page-heading" },
        h("div", {}, h("h1", {}, "Audit log"), everyone !== undefined && h("p", {}, purpose)),
      ),
      everyone && chainNotice(),
    ]);
    draw(
      this.#form,
      [everyone, this.#path],
      () => everyone !== undefined && filterForm(this.#filter, everyone, this.#start),
    );
  }
}
