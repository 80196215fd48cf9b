// The panel that shows a tour's steps, beside the app that they act on.

/** @import { Page } from "../../../gateway/web/page/extension.js" */
/** @import { Step, Tour } from "./run.js" */
import { Run } from "./run.js";

/** @type {Record<Step["state"], string>} */
const STATES = {
  running: "Running",
  waiting: "Your turn",
  done: "Done",
  refused: "Refused",
  left: "Not done",
};

export class TourPanel {
  /** @type {Run | undefined} */
  #run;
  #page;
  #element;
  #heading;
  #button;
  #steps;
  #status;

  /** @param {Page} page */
  constructor(page) {
    const { h } = page;
    this.#page = page;
    this.#heading = h("h2", { tabindex: "-1" });
    this.#button = h("button", { class: "small", onclick: () => this.#stopOrClose() });
    this.#steps = h("ol", { tabindex: "0", "aria-label": "Steps" });
    this.#status = h("div", { role: "status" });
    this.#element = h(
      "aside",
      { id: "tour", "aria-label": "Guided tour", hidden: true },
      h(
        "header",
        {},
        h("div", {}, h("p", { class: "eyebrow" }, "Scripted tour, not an AI"), this.#heading),
        this.#button,
      ),
      this.#steps,
      this.#status,
    );
    page.dock(this.#element);
    page.sessionEnded.listen(() => this.#close());
  }

  /** @param {Tour} tour */
  start(tour) {
    this.#run?.stop();
    this.#run = new Run(this.#page, tour, () => this.#draw());
    this.#heading.textContent = tour.title;
    this.#element.hidden = false;
    this.#draw();
    this.#heading.focus();
    void this.#run.play();
  }

  #stopOrClose() {
    if (this.#run?.state === "running") return this.#run.stop();
    this.#close();
    document.getElementById("stage")?.focus();
  }

  #close() {
    this.#run?.stop();
    this.#run = undefined;
    this.#element.hidden = true;
  }

  #draw() {
    if (!this.#run) return;
    const { h, draw } = this.#page;
    const { steps, state, ending } = this.#run;
    const turn = steps.find((step) => step.state === "waiting");
    const [tone, headline, text] = turn
      ? ["warn", "Your turn", turn.text]
      : [state === "finished" ? "ok" : "info", state === "finished" ? "Finished" : "Stopped", ending];

    this.#button.textContent = state === "running" ? "Stop" : "Close";
    this.#button.ariaLabel = `${this.#button.textContent} the tour`;
    draw(this.#status, [headline, text], () =>
      text ? h("div", { class: `notice ${tone}` }, h("strong", {}, headline), h("p", {}, text)) : null,
    );
    draw(this.#steps, steps, () => steps.filter((step) => step !== turn).map((step) => this.#step(step)));
    this.#steps.scrollTop = this.#steps.scrollHeight;
  }

  /** @param {Step} step */
  #step({ text, tool, state, outcome }) {
    const { h, withCode } = this.#page;
    return h(
      "li",
      { "data-state": state },
      h("span", {
        class: state === "running" ? "spinner" : "mark",
        role: "img",
        "aria-label": STATES[state],
      }),
      h(
        "div",
        {},
        h("p", {}, !tool && h("strong", {}, "You: "), text),
        tool && h("code", {}, tool),
        outcome && h("p", { class: "muted" }, withCode(outcome)),
      ),
    );
  }
}
