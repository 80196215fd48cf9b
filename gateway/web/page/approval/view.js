// The inbox: every request that waits for the person, their own requests, and how those ended.
// At `/approvals/{id}` it also opens that request.

/** @import { Child } from "../dom.js" */
/** @import { Approval, Ended, Settled } from "./types.js" */
import { INBOX, isInbox } from "../addresses.js";
import { request } from "../api.js";
import { pauseButtons } from "../clicks.js";
import { draw, fill, h } from "../dom.js";
import { route } from "../router.js";
import { badge, pageHeading } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { counted, dayAndClock } from "../words.js";
import { actions, problem, reject, stateBadge, stateOf } from "./actions.js";
import { reopenRequest } from "./dialog.js";
import { findApproval, inbox, refreshInbox } from "./inbox.js";
import { describe, outcomes } from "./outcomes.js";
import { appTitle, askedBy, details, progress, timeLeft, titleOf, updateCountdowns } from "./review.js";

const linkNotice = h("div", { class: "notice info", role: "status" });
const lists = h("div", { class: "stack loose" });
const heading = pageHeading("Inbox", "Requests that need your approval, and where your own stand.");
export const inboxView = h("div", { class: "page narrow inbox" }, heading, linkNotice, lists);

/** @type {Ended[]} */
let ended = [];
/** The inbox for which `ended` was fetched. @type {typeof inbox | undefined} */
let endedFor;
/** The id in the address, once it has been looked up. */
let linkedId = "";
let hasOpenedLink = false;

export function drawInbox() {
  const isShowing = isInbox(route);
  void followLink(isShowing ? route.path.slice(INBOX.length + 1) : "");
  if (!isShowing) return;
  if (endedFor !== inbox) void fetchEnded();

  const waiting = inbox.approvals.filter((it) => it.can_approve);
  const [own, answered] = [false, true].map((isOthers) =>
    inbox.approvals.filter((it) => !it.can_approve && Boolean(it.asker) === isOthers),
  );
  // The gateway lists only those that had approvers. This tab knows of the others that it saw end.
  const seen = outcomes().filter(({ approval }) => !ended.some(({ id }) => id === approval.id));
  const stored = ended.map((it) => ({ approval: it, at: it.ended_ms, ...describe(it, it, undefined) }));
  const past = [...seen, ...stored].sort((a, b) => b.at - a.at);
  const state = [inbox.approvals.map(stateOf), inbox.more, past.map(({ approval, label }) => [approval.id, label])];
  const build = () => [
    waiting.length > 0 ? section("Waiting for you", waiting.map(liveRow), waitingFooter(waiting)) : nothingWaits(),
    own.length > 0 && section("Your requests", own.map(liveRow)),
    answered.length > 0 && section("Other people’s, not yet run", answered.map(liveRow)),
    past.length > 0 && section("Ended", past.map(endedRow)),
  ];
  // A redraw can move another request's button under the pointer.
  if (draw(lists, state, build)) pauseButtons(lists);
  updateCountdowns();
}

async function fetchEnded() {
  const asked = (endedFor = inbox);
  const answer = await request("approvals/ended").catch(() => undefined);
  if (!answer || asked !== endedFor) return;
  ended = answer.approvals;
  drawInbox();
}

/** @param {string} id */
async function followLink(id) {
  if (id !== linkedId) {
    [linkedId, hasOpenedLink] = [id, false];
    fill(linkNotice);
    if (!id) return;
    await refreshInbox();
    if (!findApproval(id)) await explainAbsence(id);
  }
  const approval = findApproval(id);
  if (!approval || hasOpenedLink) return;
  hasOpenedLink = true;
  fill(linkNotice);
  if (approval.can_approve) reopenRequest(approval);
  else requestAnimationFrame(() => document.getElementById(`details-${id}`)?.setAttribute("open", ""));
}

/** @param {string} id */
async function explainAbsence(id) {
  let text;
  try {
    /** @type {Settled} */
    const settled = await request(`approvals/${id}`);
    const { label, message, needsAttention } = describe({ app: "" }, settled, undefined);
    text = ["pending", "approved", "forwarded"].includes(settled.state)
      ? "This request is still open. It will appear here when the list has room for it."
      : `This request has ended: ${label}. ${needsAttention ? message : ""}`;
  } catch (error) {
    const { cause, message } = /** @type {Error} */ (error);
    const unknown = "There is no such request for you. It may be someone else’s, or have ended over a day ago.";
    text = cause === "unknown_approval" ? unknown : message;
  }
  if (id === linkedId && !hasOpenedLink) fill(linkNotice, withCode(text));
}

/** @type {(title: string, rows: Node[], footer?: Child) => Node} */
const section = (title, rows, footer) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), h("ul", { class: "list" }, rows), footer);

const nothingWaits = () =>
  h("div", { class: "card empty" }, h("h2", {}, "Nothing waits for you"), h("p", {}, "A request for your approval will appear here."));

/** @param {Approval[]} waiting */
function waitingFooter(waiting) {
  const own = waiting.filter(({ asker }) => !asker);
  const declineAll = async () => {
    for (const approval of own) await reject(approval, "decline");
  };
  const parts = [
    inbox.more > 0 && h("p", { class: "muted" }, `${counted(inbox.more, "more request")} will appear as these are answered.`),
    own.length > 1 && h("button", { class: "small", onclick: declineAll }, `Decline all ${own.length} of your own`),
  ];
  return parts.some(Boolean) && h("footer", {}, parts);
}

/** @param {Approval} approval */
function liveRow(approval) {
  const content = h("div", { class: "stack" });
  // A review can be large, so it is built when it is opened.
  const ontoggle = () => content.hasChildNodes() || fill(content, details(approval));
  return h(
    "li",
    { class: "stack tight" },
    h(
      "div",
      { class: "row between" },
      title(approval, `${appTitle(approval)} · ${askedBy(approval)}`),
      h("div", { class: "actions" }, actions(approval, "inbox-")),
    ),
    h("p", { class: "row small muted" }, !approval.can_approve && stateBadge(approval), timeLeft(approval.id)),
    progress(approval),
    problem(approval),
    h("details", { id: `details-${approval.id}`, class: "small", ontoggle }, h("summary", {}, "Details"), content),
  );
}

/** @param {{approval: Approval | Ended, at: number, label: string, tone: string, message: string}} outcome */
function endedRow({ approval, at, label, tone, message }) {
  return h(
    "li",
    { class: "stack tight" },
    h(
      "div",
      { class: "row between" },
      title(approval, `${appTitle(approval)} · ${dayAndClock(at)}`),
      badge(tone, label),
    ),
    !!message && h("p", { class: "small" }, withCode(message)),
  );
}

/** @type {(approval: Approval | Ended, subtitle: string) => Node} */
const title = (approval, subtitle) => h("div", {}, h("h3", {}, titleOf(approval)), h("small", { class: "muted" }, subtitle));
