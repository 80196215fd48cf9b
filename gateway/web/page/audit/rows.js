// One story of the log, as a row.

/** @import { Story } from "./types.js" */
import { h } from "../dom.js";
import { visible } from "../words.js";
import { linkFor } from "./filters.js";
import { outcomeBadge, showStory, time } from "./story.js";
import { answerOf, KINDS, meansOf, nameOf, pauseOf, rulesOf } from "./wording.js";

const PREVIEW_CHARACTERS = 140;

export function headings() {
  const names = ["When", "Who", "What", "Outcome", h("span", { class: "visually-hidden" }, "Details")];
  return h("tr", {}, ...names.map((name) => h("th", { scope: "col" }, name)));
}

/**
 * @param {Story} story
 * @param {boolean} isAuditor
 */
export function row(story, isAuditor) {
  const open = { class: "quiet small", "aria-label": `Entry ${story.seq}: details`, onclick: () => showStory(story) };
  const rules = rulesOf(story).map(({ rule, effect }) =>
    h("small", { class: "muted" }, "Rule ", h("a", { href: linkFor({ rule }) }, rule), effect),
  );
  const answers = (story.answers ?? []).map((answer) => subline(answerOf(answer)));
  return h(
    "tr",
    {},
    h("td", { "data-label": "When", class: "nowrap" }, time(story.at)),
    h("td", { "data-label": "Who" }, who(story, isAuditor)),
    h("td", { "data-label": "What" }, what(story)),
    h("td", { "data-label": "Outcome" }, h("div", {}, outcomeBadge(story), answers, rules)),
    h("td", {}, h("button", open, "Details")),
  );
}

/**
 * @param {Story} story
 * @param {boolean} isAuditor
 */
function who(story, isAuditor) {
  const { person } = story;
  const name = person && visible(nameOf(person));
  const link = person && isAuditor && h("a", { href: linkFor({ person: person.sub }), title: person.sub }, name);
  const email = isAuditor && person?.name && person.email;
  return h("div", {}, link || name || "—", subline(email), subline(meansOf(story)));
}

/** @param {Story} story */
function what(story) {
  const { kind = "", tool, app, app_title = app, caller, approval, changing } = story;
  if (!tool && !caller && !approval) return h("div", {}, KINDS.get(kind) ?? "Damaged entry", subline(pauseOf(story)));
  const about = [app_title, kind === "tool" ? KINDS.get(kind) : changing && "Change"].filter(Boolean).join(" · ");
  const preview = story.arguments !== undefined && previewOf(story.arguments);
  return h(
    "div",
    {},
    tool ? h("code", {}, tool) : "An unlisted tool",
    subline(about),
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
const subline = (text) => (text ? h("small", { class: "muted" }, visible(text)) : null);
