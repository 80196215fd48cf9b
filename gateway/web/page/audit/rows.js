// One story of the log, as a row.

/** @import { Story } from "./types.js" */
import { h } from "../dom.js";
import { linkFor } from "./filters.js";
import { badge, showStory, time } from "./story.js";
import { answerOf, KINDS, meansOf, nameOf, pauseOf, rulesOf, visible } from "./wording.js";

const PREVIEW_CHARACTERS = 140;

export function headings() {
  const names = ["When", "Who", "What", "Outcome", h("span", { class: "visually-hidden" }, "Details")];
  return h("tr", {}, ...names.map((name) => h("th", { scope: "col" }, name)));
}

/**
 * @param {Story} story
 * @param {boolean} everyone whether other people's entries can be read
 */
export function row(story, everyone) {
  const open = { class: "quiet small", "aria-label": `Entry ${story.seq}: details`, onclick: () => showStory(story) };
  const rules = rulesOf(story).map(({ rule, effect }) =>
    h("small", { class: "muted" }, "Rule ", h("a", { href: linkFor({ rule }) }, rule), effect),
  );
  const answers = (story.answers ?? []).map((answer) => note(answerOf(answer)));
  return h(
    "tr",
    {},
    h("td", { "data-label": "When", class: "nowrap" }, time(story.at)),
    h("td", { "data-label": "Who" }, who(story, everyone)),
    h("td", { "data-label": "What" }, what(story)),
    h("td", { "data-label": "Outcome" }, h("div", {}, badge(story), answers, rules)),
    h("td", {}, h("button", open, "Details")),
  );
}

/**
 * @param {Story} story
 * @param {boolean} everyone
 */
function who(story, everyone) {
  const { person } = story;
  const name = person && visible(nameOf(person));
  const link = person && everyone && h("a", { href: linkFor({ person: person.sub }), title: person.sub }, name);
  const email = everyone && person?.name && person.email;
  return h("div", {}, link || name || "—", note(email), note(meansOf(story)));
}

/** @param {Story} story */
function what(story) {
  const { kind = "", tool, app, app_title = app, caller, approval, changing } = story;
  if (!tool && !caller && !approval) return h("div", {}, KINDS.get(kind) ?? "Damaged entry", note(pauseOf(story)));
  const about = [app_title, kind === "tool" ? KINDS.get(kind) : changing && "Change"].filter(Boolean).join(" · ");
  const preview = story.arguments !== undefined && previewOf(story.arguments);
  return h(
    "div",
    {},
    tool ? h("code", {}, tool) : "An unlisted tool",
    note(about),
    preview ? h("small", { class: "audit-preview" }, preview) : null,
  );
}

/** @param {unknown} input */
function previewOf(input) {
  const fields = Object.entries(Object(input)).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const text = visible(fields.join(", "));
  return text.length > PREVIEW_CHARACTERS ? `${text.slice(0, PREVIEW_CHARACTERS)}…` : text;
}

/** @param {string | false | undefined} text */
const note = (text) => (text ? h("small", { class: "muted" }, visible(text)) : null);
