// The inspector: what the agent is offered, and what it does. While closed it draws nothing.

/** @import { Input, Tool } from "../types.js" */
import { activityChanged } from "../activity.js";
import { byId, fill, h } from "../dom.js";
import { offeredTools, registryChanged } from "../registry.js";
import { surfaceChanged } from "../surface.js";
import { icon } from "../views/parts.js";
import { callLog, drawCallLog } from "./call-log.js";
import { drawToolList, toolList } from "./tool-list.js";
import { toolRunner } from "./tool-runner.js";

/** @typedef {{button: HTMLElement, body: HTMLElement}} Tab */

const panel = byId("inspector");
const toolCount = h("span", { class: "badge", "aria-hidden": "true" });
const runnerPlace = h("div");
/** In a window this narrow the inspector takes the stage's place, as inspector.css has it. */
const narrow = matchMedia("(width < 1024px)");
const hiddenHeading = h("h1", { class: "visually-hidden" }, "Loggia");

export const inspectorToggle = h(
  "button",
  {
    class: "quiet",
    "aria-expanded": "false",
    "aria-controls": "inspector",
    onclick: () => (panel.hidden ? openInspector() : close()),
  },
  icon("inspector"),
  h("span", { class: "label" }, "Inspector"),
  toolCount,
);

const tabs = [tab("Tools", toolList, runnerPlace), tab("Activity", callLog)];
let selected = tabs[0];
/** @type {ReturnType<typeof toolRunner> | undefined} */
let runner;
let drawPending = false;

export function startInspector() {
  fill(
    panel,
    hiddenHeading,
    h(
      "div",
      { class: "heading" },
      h("h2", {}, "Inspector"),
      h(
        "div",
        { class: "tabs", role: "tablist", "aria-label": "Inspector", onkeydown: moveBetweenTabs },
        tabs.map(({ button }) => button),
      ),
      h(
        "button",
        { class: "quiet icon-only", "aria-label": "Close the inspector", onclick: close },
        icon("close"),
      ),
    ),
    tabs.map(({ body }) => body),
  );
  select(selected);
  setLandmarkRole();
  narrow.addEventListener("change", setLandmarkRole);
  panel.addEventListener("keydown", (event) => event.key === "Escape" && close());
  byId("app-links").addEventListener("click", () => {
    // In a narrow window the inspector covers the app that the person just asked for.
    if (narrow.matches) setOpen(false);
  });
  for (const topic of [surfaceChanged, registryChanged, activityChanged]) topic.listen(drawSoon);
  registryChanged.listen(() => (toolCount.textContent = String(offeredTools().length)));
}

function setLandmarkRole() {
  panel.role = narrow.matches ? "main" : "complementary";
  hiddenHeading.hidden = !narrow.matches;
}

export function openInspector() {
  setOpen(true);
  selected.button.focus();
}

function close() {
  setOpen(false);
  (inspectorToggle.checkVisibility() ? inspectorToggle : byId("menu-toggle")).focus();
}

/** @param {boolean} open */
function setOpen(open) {
  panel.hidden = !open;
  inspectorToggle.setAttribute("aria-expanded", String(open));
  drawNow();
}

/**
 * @param {string} name
 * @param {Node[]} content
 */
function tab(name, ...content) {
  const id = `inspector-${name.toLowerCase()}`;
  /** @type {Tab} */
  const made = {
    button: h(
      "button",
      { id: `${id}-tab`, role: "tab", "aria-controls": id, onclick: () => select(made) },
      name,
    ),
    body: h("div", { id, role: "tabpanel", "aria-labelledby": `${id}-tab`, tabindex: "0" }, content),
  };
  return made;
}

/** @param {Tab} chosen */
function select(chosen) {
  selected = chosen;
  for (const { button, body } of tabs) {
    body.hidden = body !== chosen.body;
    button.setAttribute("aria-selected", String(!body.hidden));
    button.tabIndex = body.hidden ? -1 : 0;
  }
  drawNow();
}

/** @param {KeyboardEvent} event */
function moveBetweenTabs({ key }) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step) return;
  select(tabs[(tabs.indexOf(selected) + step + tabs.length) % tabs.length]);
  selected.button.focus();
}

/**
 * Shows the form for a tool in place of the list, or the list again.
 * @param {Tool | undefined} tool
 * @param {Input} [input]
 */
function showRunner(tool, input) {
  const left = runner?.name;
  runner = tool && toolRunner(tool, input ?? {}, showRunner);
  fill(runnerPlace, runner?.element);
  toolList.hidden = Boolean(runner);
  drawNow();
  if (runner) runner.focus();
  else if (left) (document.getElementById(`tool-${left}`) ?? selected.button).focus();
}

/** However many calls there are, the panel is drawn once for each frame of the screen. */
function drawSoon() {
  if (panel.hidden || drawPending) return;
  drawPending = true;
  requestAnimationFrame(drawNow);
}

function drawNow() {
  drawPending = false;
  if (panel.hidden) return;
  if (selected.body.contains(callLog)) drawCallLog();
  else if (runner) runner.draw();
  else drawToolList(showRunner);
}
