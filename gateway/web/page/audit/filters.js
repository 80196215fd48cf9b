// The form above the log. Its state is the address's query, so a search can be linked to.

import { AUDIT } from "../addresses.js";
import { fill, h } from "../dom.js";
import { visit } from "../router.js";
import { surface } from "../surface.js";
import { suggest } from "./log.js";
import { KINDS, nameOf } from "./wording.js";

const TIMES = ["since", "until"];
const NAMES = ["person", "tool", "caller", "front_end", "client", "kind", "outcome", "rule", "approval", "entry", ...TIMES];
const USUAL_OUTCOMES = ["ok", "refused", "declined", "denied_by_policy", "paused", "outcome_unknown"];
/** Each choice is a part of the query. */
const MADE_BY = new Map([
  ["", "Anyone"],
  ["caller=agent", "Any agent"],
  ["caller=agent&front_end=page", "An agent on the page"],
  ["front_end=mcp", "An agent over MCP"],
  ["caller=person", "A person, with a button"],
]);

/**
 * Leaves out whatever else a link has picked up on its way.
 * @param {string} path
 */
export function filterOf(path) {
  const query = new URL(path, location.origin).searchParams;
  return new URLSearchParams([...query].filter(([name, value]) => NAMES.includes(name) && value));
}

/** @param {Record<string, string> | URLSearchParams} filter */
export const linkFor = (filter) => `${AUDIT}?${new URLSearchParams(filter)}`.replace(/\?$/, "");

/** What the form's fields suggest. It outlives the form, which is made anew for each search. */
export class FilterSuggestions {
  #people = h("datalist", { id: "audit-people" });
  #tools = h("datalist", { id: "audit-tools" });
  #rules = h("datalist", { id: "audit-rules" });
  #clients = h("datalist", { id: "audit-clients" });
  #outcomes = h("datalist", { id: "audit-outcomes" }, options(USUAL_OUTCOMES));
  element = h("div", { hidden: true }, this.#people, this.#tools, this.#rules, this.#clients, this.#outcomes);

  #asking = new AbortController();

  constructor() {
    addOptions(this.#tools, [...surface.apps.map(({ title }) => title), ...surface.tools.map(({ name }) => name)]);
  }

  /** @param {import("./types.js").Activity} activity */
  addUsed({ tools, clients }) {
    addOptions(this.#tools, tools.map(({ name }) => name));
    addOptions(this.#clients, clients.map(({ name }) => name));
  }

  /**
   * For auditors. Without an answer the fields still work, so a failure is not shown.
   * @param {string} typed of a person's name
   */
  async load(typed) {
    this.#asking.abort();
    this.#asking = new AbortController();
    const found = await suggest(typed, this.#asking.signal).catch(() => undefined);
    if (!found) return;
    // Two people can share a name, so an address goes into the field where there is one.
    fill(this.#people, found.people.map((it) => h("option", { value: it.email || nameOf(it) }, nameOf(it))));
    addOptions(this.#tools, found.apps.map(({ title }) => title));
    addOptions(this.#rules, found.rules);
  }
}

/**
 * @param {URLSearchParams} filter
 * @param {FilterSuggestions | undefined} people given if other people's entries can be read
 * @param {() => void} refresh
 */
export function filterForm(filter, people, refresh) {
  /**
   * @param {string} name
   * @param {Parameters<typeof h>[1]} attributes
   */
  const input = (name, attributes) => {
    const value = TIMES.includes(name) ? localTime(filter.get(name)) : (filter.get(name) ?? "");
    return h("input", { id: `audit-${name}`, name, value, autocomplete: "off", ...attributes });
  };
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => people?.load(target.value);
  const madeBy = filter.get("front_end") === "mcp" ? "front_end=mcp" : partOf(filter, ["caller", "front_end"]);

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const query = queryOf(form);
    if (String(query) === String(filter)) refresh();
    else visit({ path: linkFor(query) });
  }

  const form = h(
    "form",
    { class: "audit-filters", role: "search", "aria-label": "Entries", onsubmit: submit },
    people && field("Person", input("person", { placeholder: "Name or email", list: "audit-people", oninput })),
    field("Made by", select("by", MADE_BY, madeBy)),
    field("MCP client", input("client", { placeholder: "Any", list: "audit-clients" })),
    field("App or tool", input("tool", { placeholder: "Any", list: "audit-tools" })),
    field("Kind", select("kind", new Map([["", "Any"], ...KINDS]), filter.get("kind") ?? "")),
    field("Outcome", input("outcome", { placeholder: "Any", list: "audit-outcomes" })),
    field("Rule", input("rule", { placeholder: "Any", list: "audit-rules" })),
    field("From", input("since", { type: "datetime-local" })),
    field("Before", input("until", { type: "datetime-local" })),
    h(
      "div",
      { class: "actions" },
      h("button", { id: "audit-search", class: "primary" }, "Search"),
      filter.size > 0 && h("a", { class: "button quiet", href: AUDIT }, "Clear"),
    ),
  );
  return form;
}

/** @param {HTMLFormElement} form */
function queryOf(form) {
  const query = new URLSearchParams();
  for (const [name, typed] of new FormData(form)) {
    const value = String(typed).trim();
    if (name === "by") for (const pair of new URLSearchParams(value)) query.set(...pair);
    else if (value) query.set(name, TIMES.includes(name) ? (new Date(value).toJSON() ?? value) : value);
  }
  return query;
}

/**
 * @param {URLSearchParams} filter
 * @param {string[]} names
 */
const partOf = (filter, names) =>
  names.flatMap((name) => (filter.has(name) ? `${name}=${filter.get(name)}` : [])).join("&");

/** @param {string | null} instant */
function localTime(instant) {
  const time = new Date(instant ?? "");
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
const field = (label, control) =>
  h("div", { class: "field" }, h("label", { for: control.id }, label), control);

/**
 * @param {string} name
 * @param {Map<string, string>} choices
 * @param {string} chosen
 */
function select(name, choices, chosen) {
  const each = [...choices].map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", { id: `audit-${name}`, name }, each);
}

/** @param {string[]} values */
function options(values) {
  return values.map((value) => h("option", { value }));
}

/**
 * @param {HTMLDataListElement} list
 * @param {string[]} values
 */
function addOptions(list, values) {
  const known = new Set([...list.options].map(({ value }) => value));
  list.append(...options([...new Set(values)].filter((value) => !known.has(value))));
}
