// Cards for the requests that are not in the dialog: put aside, approved and not yet run, unanswered,
// or just ended.

/** @import { Child } from "../dom.js" */
/** @import { Approval } from "./types.js" */
import { call } from "../calls.js";
import { pauseButtons } from "../clicks.js";
import { draw, h } from "../dom.js";
import { withCode } from "../views/parts.js";
import { clock } from "../words.js";
import { request } from "./api.js";
import { awaited } from "./button.js";
import { isDeferred, reopenRequest } from "./dialog.js";
import { inbox, refreshInbox } from "./inbox.js";
import { dismiss, outcomes, problemWith, setProblem } from "./outcomes.js";
import { appTitle, tick, timeLeft, titleOf } from "./review.js";

/** How long an outcome that needs no attention stays, counting only while the person can read it. */
const OUTCOME_SECONDS = 10;
const LIVE_STATES = {
  pending: { label: "Waiting for you", tone: "warn" },
  approved: { label: "Approved, not yet run", tone: "ok" },
  forwarded: { label: "Sent, no answer yet", tone: "info" },
};

export const tray = h("section", { id: "approval-tray", "aria-label": "Approvals", "aria-live": "polite" });

/** Requests that are being run or revoked. Their cards may be redrawn meanwhile. */
const busy = new Set();
/** @type {WeakMap<Approval, number>} */
const secondsShown = new WeakMap();

export function drawTray() {
  const ended = outcomes();
  const live = inbox.approvals.filter((approval) =>
    approval.state === "pending" ? isDeferred(approval) : !awaited.has(approval.id),
  );
  const state = [
    ended.map(({ approval, label }) => [approval.id, label]),
    live.map(({ id, state }) => [id, state, busy.has(id), problemWith(id)]),
  ];
  // A redraw can move another request's button under the pointer.
  if (draw(tray, state, () => [...ended.map(outcomeCard), ...live.map(liveCard)])) pauseButtons(tray);
  tick();
}

/** Runs once a second. */
export function expireOutcomes() {
  if (document.hidden || tray.matches(":has(:focus-visible)") || document.querySelector("dialog[open]")) return;
  for (const { approval, needsAttention } of outcomes()) {
    const seconds = (secondsShown.get(approval) ?? 0) + 1;
    secondsShown.set(approval, seconds);
    if (seconds >= OUTCOME_SECONDS && !needsAttention) dismiss(approval.id);
  }
}

/** @param {Approval} approval */
function liveCard(approval) {
  const { id, state, from_this_session, tool, arguments: input } = approval;
  const { label, tone } = LIVE_STATES[state];
  /**
   * @param {string} name
   * @param {() => unknown} onclick
   */
  const button = (name, onclick, kind = "primary") => {
    const attributes = { id: `${name.replace(" ", "-")}-${id}`, "aria-busy": busy.has(id) && "true" };
    return h("button", { ...attributes, class: `small ${kind}`, onclick }, name);
  };
  const run = () => whileBusy(id, call({ name: tool, input: { ...input, approval_id: id }, by: "person" }));
  const revoke = () =>
    whileBusy(id, request(`approvals/${id}/revoke`, {}).catch((error) => setProblem(id, error.message)));
  const sent = state === "forwarded";
  const problem = problemWith(id);
  return card(
    [h("span", { class: `badge ${tone}` }, label), timeLeft(id)],
    approval,
    appTitle(approval),
    problem && h("p", { class: "notice danger small" }, withCode(problem)),
    h(
      "div",
      { class: "actions" },
      state === "pending"
        ? button("Review", () => reopenRequest(approval))
        : [from_this_session && button(sent ? "Send again" : "Run now", run), button(sent ? "Give up" : "Revoke", revoke, "")],
    ),
  );
}

/** @param {ReturnType<typeof outcomes>[number]} outcome */
function outcomeCard({ approval, at, label, tone, message }) {
  const onclick = () => dismiss(approval.id);
  return card(
    [
      h("span", { class: `badge ${tone}` }, label),
      h("button", { id: `Dismiss-${approval.id}`, class: "small quiet", onclick }, "Dismiss"),
    ],
    approval,
    `${appTitle(approval)} · ${clock(at)}`,
    !!message && h("p", { class: "small" }, withCode(message)),
  );
}

/**
 * @param {Node[]} heading
 * @param {Approval} approval
 * @param {string} subtitle
 * @param {Child[]} body
 */
function card(heading, approval, subtitle, ...body) {
  const title = h("p", {}, h("strong", {}, titleOf(approval)), h("small", { class: "muted" }, subtitle));
  return h("article", { class: "card" }, h("div", { class: "row between small" }, heading), title, ...body);
}

/**
 * @param {string} id
 * @param {Promise<unknown>} work
 */
async function whileBusy(id, work) {
  busy.add(id);
  drawTray();
  await work;
  await refreshInbox();
  busy.delete(id);
  drawTray();
}
