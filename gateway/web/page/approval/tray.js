// Cards for the requests that are not in the dialog: put aside, waiting for someone else, approved and
// not yet run, unanswered, or just ended.

/** @import { Child } from "../dom.js" */
/** @import { Approval } from "./types.js" */
import { INBOX, isInbox } from "../addresses.js";
import { pauseButtons } from "../clicks.js";
import { draw, h } from "../dom.js";
import { route } from "../router.js";
import { badge } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { clock, counted } from "../words.js";
import { actions, problem, stateBadge, stateOf } from "./actions.js";
import { awaited } from "./button.js";
import { isDeferred } from "./dialog.js";
import { inbox } from "./inbox.js";
import { dismiss, outcomes } from "./outcomes.js";
import { appTitle, timeLeft, titleOf, updateCountdowns } from "./review.js";

/** How long an outcome that needs no attention stays, counting only while the person can read it. */
const OUTCOME_SECONDS = 10;
/** The inbox has the rest. */
const MAX_LIVE_CARDS = 2;

export const tray = h("section", { id: "approval-tray", "aria-label": "Approvals", "aria-live": "polite" });

/** Cards that the person has hidden until their requests move on. */
const hidden = new Set();
/** @type {WeakMap<Approval, number>} */
const secondsShown = new WeakMap();

export function drawTray() {
  const [ended, live] = isInbox(route) ? [[], []] : [outcomes(), inbox.approvals.filter(hasCard)];
  const shown = live.slice(0, MAX_LIVE_CARDS);
  const more = live.length - shown.length;
  const state = [ended.map(({ approval, label }) => [approval.id, label]), shown.map(stateOf), more];
  const build = () => [...ended.map(outcomeCard), ...shown.map(liveCard), more > 0 && moreCard(more)];
  // A redraw can move another request's button under the pointer.
  if (draw(tray, state, build)) pauseButtons(tray);
  updateCountdowns();
}

/** Runs once a second. */
export function expireOutcomes() {
  if (isInbox(route)) return;
  if (document.hidden || tray.matches(":has(:focus-visible)") || document.querySelector("dialog[open]")) return;
  for (const { approval, needsAttention } of outcomes()) {
    const seconds = (secondsShown.get(approval) ?? 0) + 1;
    secondsShown.set(approval, seconds);
    if (seconds >= OUTCOME_SECONDS && !needsAttention) dismiss(approval.id);
  }
}

/** @param {Approval} approval */
const cardKey = ({ id, state }) => `${id} ${state}`;

/** @param {Approval} approval */
function hasCard(approval) {
  if (hidden.has(cardKey(approval))) return false;
  if (approval.asker) return approval.can_approve;
  return approval.can_approve ? isDeferred(approval) : !awaited.has(approval.id);
}

/** @param {Approval} approval */
function liveCard(approval) {
  const { id, asker, approvers } = approval;
  const hide = () => {
    hidden.add(cardKey(approval));
    drawTray();
  };
  return card(
    [stateBadge(approval), timeLeft(id)],
    approval,
    [appTitle(approval), asker && `${asker.name} asks`].filter(Boolean).join(" · "),
    problem(approval),
    h(
      "div",
      { class: "actions" },
      actions(approval, ""),
      // It may wait for hours.
      approvers && h("button", { id: `Hide-${id}`, class: "small quiet", onclick: hide }, "Hide"),
    ),
  );
}

/** @param {number} count */
const moreCard = (count) => h("a", { class: "card", href: INBOX }, `${counted(count, "more request")} in your inbox`);

/** @param {ReturnType<typeof outcomes>[number]} outcome */
function outcomeCard({ approval, at, label, tone, message }) {
  const onclick = () => dismiss(approval.id);
  return card(
    [
      badge(tone, label),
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
