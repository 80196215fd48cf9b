// One run of a tour: its steps so far, and the verbs that a tour's script is written in.

/** @import { Page } from "../../../gateway/web/page/extension.js" */
/** @import { Input } from "../../../gateway/web/page/types.js" */

/** Time to read a step before the next begins. */
const PACE_MS = 700;
const POLL_MS = 200;

/**
 * @typedef {object} Tour
 * @property {string} id
 * @property {string} title
 * @property {string} summary
 * @property {string[]} roles any one of which can take it
 * @property {string} persona someone who has one
 * @property {(run: Run) => Promise<string>} script resolves to how it ended
 */

/**
 * @typedef {object} Step
 * @property {string} text
 * @property {string} [tool] absent when the step is the person's
 * @property {"running" | "waiting" | "done" | "refused" | "left"} state
 * @property {string} [outcome]
 */

/** Ends a tour early, with a reason for the person. */
export class Halt extends Error {}

export class Run {
  /** @type {Step[]} */
  steps = [];
  /** @type {"running" | "finished" | "stopped"} */
  state = "running";
  ending = "";
  #page;
  #onChange;
  #stop = new AbortController();

  /**
   * @param {Page} page
   * @param {Tour} tour
   * @param {() => void} onChange
   */
  constructor(page, tour, onChange) {
    this.#page = page;
    this.tour = tour;
    this.#onChange = onChange;
  }

  async play() {
    try {
      this.#end("finished", await this.tour.script(this));
    } catch (error) {
      this.#end(
        "stopped",
        error instanceof Halt ? error.message : "The script met something that it does not know.",
      );
      if (!(error instanceof Halt)) throw error;
    }
  }

  /** A call that has been sent still ends, and no other is made. */
  stop() {
    this.#end("stopped", "You stopped the tour. What it has done so far stays done.");
    this.#stop.abort(new Halt());
  }

  /**
   * @param {string} app
   * @param {string} path
   */
  show(app, path) {
    this.#stop.signal.throwIfAborted();
    this.#page.open(app, path);
  }

  /** @param {string} path one of the page's own views */
  showPage(path) {
    this.#stop.signal.throwIfAborted();
    this.#page.visit({ path });
  }

  /**
   * Calls a tool, as a step. A refusal ends the tour unless its code is `expected`.
   * @param {string} text
   * @param {string} tool
   * @param {Input} [input]
   * @param {string[]} [expected]
   */
  async call(text, tool, input = {}, expected = []) {
    if (this.steps.length > 0) await this.#pause(PACE_MS);
    const step = this.#begin({ text, tool, state: "running" });
    const result = await this.#page.run(tool, input);
    const needsPerson = result.code === "approval_required";
    step.state = result.ok || needsPerson ? "done" : "refused";
    if (!result.ok) step.outcome = needsPerson ? "Nothing runs until you approve." : result.message;
    this.#onChange();
    this.#stop.signal.throwIfAborted();
    if (!result.ok && !expected.includes(result.code ?? "")) {
      throw new Halt("The last call was refused, so the tour goes no further.");
    }
    return result;
  }

  /** @param {string} outcome of the last step, in words */
  say(outcome) {
    this.steps[this.steps.length - 1].outcome = outcome;
    this.#onChange();
  }

  /**
   * Calls a tool that needs approval, waits for the person's answer, and repeats the call.
   * @param {string} text
   * @param {string} tool
   * @param {Input} input
   * @param {string} ask what the person is to do
   */
  async callWithApproval(text, tool, input, ask) {
    const first = await this.call(text, tool, input, ["approval_required"]);
    if (first.ok) return first;
    const { approval_id } = first.data;
    await this.waitForAnswer(ask, approval_id);
    // The person may have run it from the page already.
    const repeat = await this.call("Repeat the call with your approval.", tool, { ...input, approval_id }, [
      "no_change",
    ]);
    if (repeat.ok || repeat.data?.result?.ok) return repeat.ok ? repeat : repeat.data.result;
    throw new Halt("The app refused the approved call, so nothing was done.");
  }

  /**
   * Shows a request, and ends the tour unless the person approves it.
   * @param {string} ask
   * @param {string} approval_id
   */
  async waitForAnswer(ask, approval_id) {
    const step = this.#begin({ text: ask, state: "waiting" });
    await this.#unlessStopped(this.#page.ask(approval_id));
    const { data } = await this.#page.run("get_approval_state", { approval_id });
    const state = data?.approvals[0].state;
    if (state === "declined") throw new Halt("You declined, so nothing was done.");
    if (state === "expired") throw new Halt("The time to answer ran out, so nothing was done.");
    step.state = "done";
  }

  /**
   * Waits for the person to do something that no tool can. The wait calls no tool.
   * @param {string} ask
   * @param {() => boolean | Promise<boolean>} isDone
   */
  async waitForPerson(ask, isDone) {
    const step = this.#begin({ text: ask, state: "waiting" });
    while (!(await isDone())) await this.#pause(POLL_MS);
    step.state = "done";
    this.#onChange();
  }

  /** @param {string} tool */
  isOffered(tool) {
    return this.#page.isOffered(tool);
  }

  /** @param {Step} step */
  #begin(step) {
    this.#stop.signal.throwIfAborted();
    this.steps.push(step);
    this.#onChange();
    return step;
  }

  /**
   * @param {"finished" | "stopped"} state
   * @param {string} ending
   */
  #end(state, ending) {
    if (this.state !== "running") return;
    for (const step of this.steps) if (step.state === "waiting") step.state = "left";
    [this.state, this.ending] = [state, ending];
    this.#onChange();
  }

  /** @param {number} ms */
  #pause(ms) {
    return this.#unlessStopped(new Promise((resolve) => setTimeout(resolve, ms)));
  }

  /** @param {Promise<unknown>} promise */
  #unlessStopped(promise) {
    const { signal } = this.#stop;
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort);
      void promise.then(resolve).finally(() => signal.removeEventListener("abort", abort));
    });
  }
}
