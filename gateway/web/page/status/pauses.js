// What is paused, and the controls that pause and resume.

/** @import { Pause } from "./types.js" */
import { messageOf, request } from "../api.js";
import { pauseButtons } from "../clicks.js";
import { draw, fill, h, showDialog } from "../dom.js";
import { errorNotice } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { dayAndClock } from "../words.js";

/** @param {() => Promise<void>} refresh fetches the status again */
export function pausesCard(refresh) {
  const list = h("div", { class: "stack" });
  const problem = errorNotice();
  const open = h("button", { id: "pause", class: "danger", "aria-haspopup": "dialog", onclick: () => ask(refresh) }, "Pause…");
  const element = h("section", { class: "card", "aria-label": "Pauses" }, h("header", {}, h("h2", {}, "Pauses"), open), problem, list);

  /** @param {Pause} pause */
  async function resume({ tools }) {
    fill(problem);
    await request("resume", { tools: tools ? [tools] : [] }).catch((error) => fill(problem, error.message));
    await refresh();
  }

  /** @param {Pause[]} pauses */
  function show(pauses) {
    const build = () =>
      pauses.length > 0 ? pauses.map((pause) => row(pause, resume)) : h("p", { class: "muted" }, "Nothing is paused.");
    // A redraw can move another pause's button under the pointer.
    if (draw(list, pauses, build)) pauseButtons(list);
  }
  return { element, show };
}

/**
 * @param {Pause} pause
 * @param {(pause: Pause) => Promise<void>} resume
 */
function row(pause, resume) {
  const { tools, reason, by, since, unmatched } = pause;
  const guess = unmatched?.nearest && [" Did you mean ", h("code", {}, unmatched.nearest), "?"];
  return h(
    "div",
    { class: "notice danger row between" },
    h(
      "div",
      {},
      h("strong", {}, tools ? h("code", {}, tools) : "Every agent", " is paused"),
      !!reason && h("p", {}, reason),
      h("p", { class: "small muted" }, `By ${by}, since ${dayAndClock(new Date(since))}`),
      unmatched && h("p", {}, h("strong", {}, "It matches no tool, so it stops nothing."), guess),
    ),
    h("button", { "aria-label": `Resume ${tools ?? "every agent"}`, onclick: () => resume(pause) }, "Resume"),
  );
}

/** @param {() => Promise<void>} refresh */
function ask(refresh) {
  const tools = h("input", { autocomplete: "off", spellcheck: "false", "aria-describedby": "pause-tools-hint" });
  const reason = h("input", { maxlength: "500", autocomplete: "off", "aria-describedby": "pause-reason-hint" });
  const problem = errorNotice();
  const named = () => tools.value.split(/[\s,]+/).filter(Boolean);

  /** @param {Event} click */
  async function pause(click) {
    click.preventDefault();
    try {
      await request("pause", { tools: named(), reason: reason.value });
      dialog.close();
      await refresh();
    } catch (error) {
      fill(problem, withCode(messageOf(error)));
    }
  }
  const confirm = h("button", { class: "danger primary", onclick: pause }, "Pause every agent");
  tools.oninput = () => fill(confirm, named().length > 0 ? "Pause these tools" : "Pause every agent");

  /** @type {(label: string, input: HTMLInputElement, hint: string) => Node} */
  const field = (label, input, hint) =>
    h(
      "div",
      { class: "stack tight" },
      h("label", { class: "field" }, label, input),
      h("p", { class: "hint", id: String(input.getAttribute("aria-describedby")) }, withCode(hint)),
    );
  const dialog = showDialog(
    "Pause",
    h("p", { class: "muted" }, "Every gateway refuses these calls within two seconds, until someone resumes them."),
    field(
      "Tools",
      tools,
      "Names or patterns such as `expense_*`, which stop buttons too. Leave it empty to stop every agent and no button.",
    ),
    field("Reason", reason, "Each caller is told this."),
    problem,
    h("div", { class: "actions" }, h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"), confirm),
  );
}
