// The dialog that asks the person. It shows the request that they chose, or else the oldest of their own
// that they have not put aside. Other people's requests never interrupt.

/** @import { Approval } from "./types.js" */
import { INBOX } from "../addresses.js";
import { request } from "../api.js";
import { pauseButtons } from "../clicks.js";
import { draw, fill, h } from "../dom.js";
import { Topic } from "../events.js";
import { errorNotice } from "../views/layout.js";
import { counted } from "../words.js";
import { inbox, refreshInbox } from "./inbox.js";
import { showPasskeys } from "./passkeys.js";
import { appTitle, askedBy, details, progress, timeLeft, titleOf, updateCountdowns } from "./review.js";
import { assertion } from "./webauthn.js";

/**
 * Requesters to whom the person said "Later". If single requests were deferred, an app could block
 * the page with one new request after another.
 */
const deferred = new Set();
export const deferredChanged = new Topic();

/** @type {{id: string, dialog: HTMLDialogElement, drawActions(): void} | undefined} */
let showing;
/** The id of the request that the person asked to see. */
let chosen = "";

/** @param {Approval} approval */
const requesterOf = ({ app, caller, from_this_session, client_name }) =>
  [app, caller, from_this_session, client_name].join();

const ownPending = () => inbox.approvals.filter(({ can_approve, asker }) => can_approve && !asker);

/** @param {Approval} approval */
export const isDeferred = (approval) => deferred.has(requesterOf(approval));

/** @param {Approval} approval */
export function reopenRequest(approval) {
  chosen = approval.id;
  if (!approval.asker) deferred.delete(requesterOf(approval));
  deferredChanged.announce();
}

/** A dialog's content never changes. For another request it closes, and a new one opens. */
export function drawDialog() {
  const pending = ownPending();
  const requesters = pending.map(requesterOf);
  for (const requester of deferred) if (!requesters.includes(requester)) deferred.delete(requester);

  const picked = inbox.approvals.filter(({ id, can_approve }) => id === chosen && can_approve);
  const waiting = picked.length > 0 ? picked : pending.filter((approval) => !isDeferred(approval));
  if (showing && !waiting.some(({ id }) => id === showing?.id)) {
    showing.dialog.close();
    showing = undefined;
  }
  const [next] = waiting;
  if (next) showing ??= open(next);
  showing?.drawActions();
}

/** For when the dialog comes back into view. */
export function pauseDialog() {
  if (showing) pauseButtons(showing.dialog);
}

/** @param {Approval} approval */
function open(approval) {
  const { id } = approval;
  const closed = new AbortController();
  const problem = errorNotice();
  const actions = h("div", { class: "stack" });
  const others = h("p", { class: "small" });
  const dialog = h(
    "dialog",
    { class: `approval ${approval.review?.table ? "wide" : ""}`, "aria-labelledby": `title-${id}` },
    h(
      "div",
      { class: "subject" },
      h("p", { class: "eyebrow" }, `${appTitle(approval)} · ${askedBy(approval)}`),
      // Focus starts here, so that a key meant for something else approves nothing.
      h("h2", { id: `title-${id}`, tabindex: "-1", autofocus: true }, titleOf(approval)),
    ),
    h("section", { class: "stack content", tabindex: "0", "aria-label": "Request" }, details(approval, progress(approval))),
    h("div", { class: "stack answer" }, problem, actions, others),
  );
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
    if (showing?.dialog !== dialog) return;
    chosen = "";
    if (!approval.asker) deferred.add(requesterOf(approval));
    deferredChanged.announce();
  });
  const deferAll = () => {
    for (const other of ownPending()) deferred.add(requesterOf(other));
    dialog.close();
  };

  /** @param {(click: MouseEvent) => Promise<unknown>} send */
  const answering = (send) => async (/** @type {MouseEvent} */ click) => {
    fill(problem);
    await send(click).catch((error) => fill(problem, error.message));
    await refreshInbox();
  };
  const decline = answering(() => request(`approvals/${id}/decline`, {}));
  const approve = answering(async ({ isTrusted: trusted }) => {
    const signs = trusted && inbox.has_passkey;
    const signed = signs ? await assertion(`approvals/${id}/challenge`, closed.signal) : undefined;
    await request(`approvals/${id}/approve`, { trusted, assertion: signed });
  });

  const drawActions = () => {
    const mustEnrol = inbox.method === "passkey" && !inbox.has_passkey;
    const isNew = draw(actions, [mustEnrol, inbox.has_passkey], () => [
      mustEnrol && enrolment(),
      h(
        "div",
        { class: "row between" },
        h("p", { class: "small muted" }, timeLeft(id), inbox.has_passkey && " · needs your passkey"),
        h(
          "div",
          { class: "actions" },
          h("button", { class: "quiet", onclick: () => dialog.close() }, "Later"),
          h("button", { onclick: decline }, "Decline"),
          h("button", { class: !mustEnrol && "primary", onclick: approve }, "Approve"),
        ),
      ),
    ]);
    const more = inbox.approvals.filter((other) => other.can_approve && other.id !== id).length;
    const hasMoved = others.hasChildNodes() !== more > 0;
    draw(others, more, () =>
      more > 0 && h("a", { href: INBOX, onclick: deferAll }, `See the list: ${counted(more, "more request")}`),
    );
    if (isNew || hasMoved) pauseButtons(dialog);
    updateCountdowns();
  };
  document.body.append(dialog);
  dialog.showModal();
  return { id, dialog, drawActions };
}

function enrolment() {
  return h(
    "div",
    { class: "notice warn row between" },
    h("p", {}, "Approving needs a passkey, and you have none yet."),
    h("button", { class: "primary small", onclick: showPasskeys }, "Set up a passkey"),
  );
}
