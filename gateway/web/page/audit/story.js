// One story in full: its facts, its arguments and each of its entries.

/** @import { Child } from "../dom.js" */
/** @import { Line, Story } from "./types.js" */
import { h, showDialog } from "../dom.js";
import { factList } from "../views/layout.js";
import { counted, dayAndClock, visible } from "../words.js";
import { linkFor } from "./filters.js";
import { answerOf, KINDS, meansOf, nameOf, outcomeOf, rulesOf, stepOf } from "./wording.js";

const ARGUMENTS_ARE = {
  cut: "They were large and the call was refused, so their longest parts were not kept.",
  shortened: "They are large, so their longest parts are left out here. “Link to this” has them whole.",
  erased: "They were kept, and have since been erased.",
  altered: "What is stored is not what was recorded, so it is not shown. Verify the chain.",
};

/** @param {Story} story */
export function showStory(story) {
  const { person, entries, entries_left_out: leftOut, arguments: input, arguments_are: state } = story;
  /** @type {[string, Child][]} */
  const facts = [
    ["Outcome", outcomeBadge(story)],
    ["Who", person && visible([...new Set([nameOf(person), person.email, person.sub])].filter(Boolean).join(" · "))],
    ["Through", visible(meansOf(story) ?? "")],
    ["Client", story.client && h("code", {}, visible(story.client))],
    ["From", story.address],
    ["App", story.app_title ?? story.app],
    ["Approval", lines((story.answers ?? []).map((answer) => visible(answerOf(answer))))],
    ["Rules", lines(rulesOf(story).map(({ rule, effect }) => rule + effect))],
  ];
  const dialog = showDialog(
    story.tool ?? KINDS.get(story.kind ?? "") ?? `Entry ${story.seq}`,
    factList(facts.filter(([, value]) => value)),
    (input !== undefined || state) && h("h3", {}, "Arguments"),
    input !== undefined && json(input),
    state && h("p", { class: state === "altered" ? "notice danger" : "muted" }, ARGUMENTS_ARE[state]),
    h("h3", {}, counted(entries.length + (leftOut ?? 0), "entry", "entries")),
    h("ol", { class: "list audit-steps" }, entries.map(step)),
    leftOut ? h("p", { class: "muted" }, `Not shown: ${counted(leftOut, "repeated attempt")}.`) : null,
    h(
      "div",
      { class: "actions" },
      h("a", { class: "button quiet", href: linkFor({ entry: String(story.seq) }), onclick: () => dialog.close() }, "Link to this"),
      h("button", {}, "Close"),
    ),
  );
  dialog.classList.add("wide", "audit-story");
}

/** @param {Story} story */
export function outcomeBadge(story) {
  const [label, tone] = outcomeOf(story);
  return h("span", { class: `badge ${tone}`, title: story.outcome }, label);
}

/** @param {string | undefined} at */
export function time(at) {
  const instant = Date.parse(at ?? "");
  return h("time", { datetime: at }, Number.isNaN(instant) ? "" : dayAndClock(instant));
}

/** @param {Line} line */
function step(line) {
  const { seq, hash, entry } = line;
  const when = h("small", { class: "muted" }, `#${seq} · `, time(entry.at));
  const summary = h("summary", {}, h("span", {}, visible(stepOf(line))), when);
  return h("li", {}, h("details", {}, summary, json({ entry, hash })));
}

/** @param {unknown} value */
const json = (value) => h("pre", {}, visible(JSON.stringify(value, null, 2)));

/** @param {string[]} texts */
const lines = (texts) => texts.length > 0 && texts.map((text) => h("div", {}, text));
