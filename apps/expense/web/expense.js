// Keeps a page's buttons on the report that the page shows, and attaches receipts.

import { call, refresh, run, upload } from "./kit.js";

/** On a page that shows one report. */
const marker = document.getElementById("open-report-marker");

/** @type {Promise<unknown> | undefined} */
let opening;

/**
 * Makes this page's report the session's open one. A failure needs no handling here: the action
 * that follows names the report, and is refused with the reason.
 */
function openReport() {
  if (!marker || "isOpen" in marker.dataset) return Promise.resolve();
  const { opensWith = "", report } = marker.dataset;
  opening ??= call(opensWith, { report_id: report })
    .catch(() => {})
    .finally(() => (opening = undefined));
  return opening;
}

// Going to a report opens it. The notice is for a later change, so it waits until that is done.
if (marker && !("isOpen" in marker.dataset)) {
  marker.replaceChildren();
  void openReport().then(refresh);
}

/** @type {HTMLFormElement | undefined} */
let resubmitting;

// The agent or another tab may have opened a different report since.
document.addEventListener(
  "submit",
  async (event) => {
    const { target: form, submitter } = event;
    if (!(form instanceof HTMLFormElement && "needsOpen" in form.dataset)) return;
    if (form === resubmitting || marker?.hasAttribute("data-is-open")) return;
    event.preventDefault();
    await openReport();
    // A form ignores a request to submit while its own submit event is still being handled.
    setTimeout(() => {
      resubmitting = form;
      form.requestSubmit(submitter);
      resubmitting = undefined;
    });
  },
  { capture: true },
);

document.addEventListener("change", ({ target: picker }) => {
  if (!(picker instanceof HTMLInputElement && picker.dataset.maxBytes)) return;
  const [file] = picker.files ?? [];
  const limit = Number(picker.dataset.maxBytes);
  const tooLarge = file && file.size > limit ? `A receipt is at most ${limit >> 20} MB.` : "";
  if (!picker.dataset.upload) picker.setCustomValidity(tooLarge);
  else if (file) void attach(picker, file, tooLarge);
});

/**
 * @param {HTMLInputElement} picker
 * @param {File} file
 * @param {string} problem
 */
async function attach(picker, file, problem) {
  const { upload: address = "", link } = picker.dataset;
  let receiptId = "";
  await run(picker.closest("label") ?? picker, null, async () => {
    if (problem) return { ok: false, message: problem };
    const body = new FormData();
    body.append("file", file);
    const uploaded = await upload(address, body);
    if (!uploaded.ok) return uploaded;
    receiptId = uploaded.data.receipt_id;
    if (!link) return uploaded;
    await openReport();
    return call("link_receipt", { ...JSON.parse(link), receipt_id: receiptId });
  });
  picker.value = "";
  const choice = picker.form?.elements.namedItem("receipt_id");
  if (!receiptId || !(choice instanceof HTMLSelectElement)) return;
  // A file that another line already uses is not on offer. Saving it gives a finding that says so.
  if (!choice.namedItem(receiptId)) choice.add(new Option(file.name, receiptId));
  choice.value = receiptId;
}
