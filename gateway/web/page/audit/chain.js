// The auditor's notice of when the chain was last verified, and the way to verify it now.

/** @import { Child } from "../dom.js" */
/** @import { ChainStatus, Report } from "./types.js" */
import { messageOf } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, dayAndClock, grouped } from "../words.js";
import { chainStatus, verify } from "./log.js";

/** A log up to this size that has never been verified is verified as the view opens. */
const AUTO_VERIFY_ENTRIES = 20_000;

export function chainNotice() {
  const text = h("div", { role: "status" });
  const progress = h("progress", { "aria-label": "Entries verified", hidden: true });
  const button = h("button", { class: "small", onclick: check }, "Verify now");
  const notice = h("section", { "aria-label": "The hash chain" }, text, button, progress);

  async function open() {
    const status = await chainStatus();
    if (button.ariaBusy) return;
    const size = sizeOf(status);
    if (status.verification) showReport(status.verification, status.last);
    else if (size <= AUTO_VERIFY_ENTRIES) await check();
    else show("warn", "The chain has not been verified", `It has ${counted(size, "entry", "entries")}.`);
  }

  async function check() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      progress.max = sizeOf(await chainStatus());
      progress.value = 0;
      progress.hidden = false;
      show("", "Verifying the chain…", `Hashing ${counted(progress.max, "entry", "entries")} again.`);
      showReport(await verify((done) => (progress.value = done)), 0);
    } catch (error) {
      showFailure(error);
    }
    progress.hidden = true;
    button.ariaBusy = null;
  }

  /**
   * @param {Report} report
   * @param {number} last the log's last entry now
   */
  function showReport({ at, first, head, fault }, last) {
    const when = dayAndClock(Date.parse(at));
    if (fault) return show("danger", "The chain is broken", `Found on ${when}. First fault: ${fault.message}.`);
    const hash = h("code", { title: head.hash }, head.hash.slice(0, 12));
    const since = last > head.seq && ` Not yet checked: ${counted(last - head.seq, "later entry", "later entries")}.`;
    const extent = `Entries ${grouped(first)} to ${grouped(head.seq)}, on ${when}, with the head `;
    show("ok", "Chain verified", extent, hash, ".", since);
  }

  /** @param {unknown} error */
  function showFailure(error) {
    show("warn", "The chain was not checked", messageOf(error));
  }

  /**
   * @param {string} tone
   * @param {string} title
   * @param {Child[]} detail
   */
  function show(tone, title, ...detail) {
    notice.className = `notice audit-chain ${tone}`;
    fill(text, h("strong", {}, title), h("p", {}, ...detail));
  }

  show("", "The hash chain", "Looking up when it was last verified…");
  open().catch(showFailure);
  return notice;
}

/** @param {ChainStatus} status */
const sizeOf = ({ first, last }) => last - first + 1;
