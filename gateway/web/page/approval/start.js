// Puts approvals on the page.

import { pauseButtons } from "../clicks.js";
import { routeChanged } from "../router.js";
import { surface } from "../surface.js";
import { deferredChanged, drawDialog, pauseDialog } from "./dialog.js";
import { inbox, inboxChanged } from "./inbox.js";
import { outcomes, outcomesChanged, trackOutcomes } from "./outcomes.js";
import { resumePasskeys } from "./passkeys.js";
import { updateCountdowns } from "./review.js";
import { drawTray, expireOutcomes, tray } from "./tray.js";
import { drawInbox } from "./view.js";

let timer = 0;

export function startApprovals() {
  document.body.append(tray);
  trackOutcomes();
  for (const topic of [inboxChanged, deferredChanged, outcomesChanged, routeChanged]) topic.listen(drawApprovals);
  // Last, so that it opens above a request that is waiting.
  inboxChanged.listen(resumePasskeys);
  // A request may have arrived while the tab was hidden, or under another dialog.
  for (const type of ["visibilitychange", "close"]) document.addEventListener(type, pauseAll, true);
}

function drawApprovals() {
  drawDialog();
  drawTray();
  if (surface.user) drawInbox();
  if (inbox.approvals.length + outcomes().length > 0) {
    timer ||= setInterval(tick, 1000);
  } else {
    clearInterval(timer);
    timer = 0;
  }
}

function tick() {
  updateCountdowns();
  expireOutcomes();
}

function pauseAll() {
  pauseDialog();
  pauseButtons(tray);
}
