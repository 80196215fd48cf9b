// Says what a triage did, since it may change nothing on the page.

document.addEventListener("loggia:done", (event) => {
  const notice = document.getElementById("triage-result");
  const { target, detail } = /** @type {CustomEvent} */ (event);
  if (notice && target instanceof HTMLElement && target.dataset.action === "triage_batch") {
    notice.textContent = detail.data.message;
  }
});
