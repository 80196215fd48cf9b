// Runs a page's forms as actions, and keeps the page up to date without a reload.

import { block, guardChange } from "./kit-guard.js";
import { inputOf } from "./kit-input.js";
import { patch } from "./kit-patch.js";
import { clearRefusal, showRefusal } from "./kit-refusal.js";

/**
 * @typedef {{ok: boolean, code?: string, message?: string, data?: any}} Result
 * @typedef {{call(name: string, input: object): Promise<Result>}} Bridge
 */

/** As `format::time` writes it, in the reader's time zone. */
const LOCAL_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
/** A page that is still here this long after `data-then` led to a download, or was stopped. */
const NAVIGATION_TIMEOUT_MS = 10_000;

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement) || event.defaultPrevented) return;
  const action = submitter?.dataset.action ?? form.dataset.action;
  if (action) {
    event.preventDefault();
    void run(form, submitter, () => call(action, inputOf(form, submitter)));
  } else if (form.getAttribute("enctype") === "multipart/form-data") {
    event.preventDefault();
    const address = form.getAttribute("action") ?? location.href;
    void run(form, submitter, () => upload(address, new FormData(form, submitter)));
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button[data-action]");
  // A form's submit button is handled with its form.
  if (!(button instanceof HTMLButtonElement) || (button.form && button.type === "submit")) return;
  void run(button, button, () => call(button.dataset.action ?? "", inputOf(null, button)));
});

window.addEventListener("loggia:changed", () => void refresh());
localizeTimes(document);

/**
 * @param {string} action
 * @param {object} input
 */
export function call(action, input) {
  const { loggia } = /** @type {{loggia?: Bridge}} */ (/** @type {unknown} */ (window));
  if (!loggia) throw new Error("Open this app through the gateway.");
  return loggia.call(action, input);
}

/**
 * Posts to one of the app's own routes, which may answer with a result or with anything else.
 *
 * @param {string} address
 * @param {FormData} body
 * @returns {Promise<Result>}
 */
export async function upload(address, body) {
  const headers = { accept: "application/json" };
  const response = await fetch(address, { method: "POST", headers, body });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return { ok: true, data: answer.data };
  const message = `The upload was refused (${response.status} ${response.statusText}).`;
  return answer.result ?? { ok: false, message: answer.message ?? message };
}

/**
 * Shows `source` as busy while `work` runs. Then it shows the refusal, or refreshes the page.
 *
 * @param {HTMLElement} source The form, or a control that stands alone.
 * @param {HTMLElement | null} button
 * @param {() => Promise<Result>} work
 */
export async function run(source, button, work) {
  if (source.hasAttribute("aria-busy")) return;
  guardChange(clearRefusal);
  // Not `disabled`, which would take the focus away.
  for (const busy of [source, button]) busy?.setAttribute("aria-busy", "true");
  try {
    const result = await work();
    if (result.ok) {
      await succeed(source, button?.dataset.then ?? source.dataset.then, result);
      block(button ?? source);
    } else {
      guardChange(() => showRefusal(source, button, result));
    }
  } catch (error) {
    const message = error instanceof Error ? error.message : `${error}`;
    guardChange(() => showRefusal(source, button, { message }));
  } finally {
    for (const busy of [source, button]) busy?.removeAttribute("aria-busy");
  }
}

/**
 * @param {HTMLElement} source
 * @param {string | undefined} then An address, in which `{a.b}` stands for the result's `data.a.b`.
 * @param {Result} result
 */
async function succeed(source, then, result) {
  source.dispatchEvent(new CustomEvent("loggia:done", { bubbles: true, detail: result }));
  if (then) {
    /** @type {(match: string, path: string) => string} */
    const fill = (_, path) =>
      encodeURIComponent(path.split(".").reduce((value, key) => value?.[key], result.data));
    await navigate(then.replace(/\{([\w.]+)\}/g, fill));
  }
  guardChange(() => {
    if (source instanceof HTMLFormElement) HTMLFormElement.prototype.reset.call(source);
    for (const field of source.querySelectorAll("[data-revealed]")) field.removeAttribute("data-revealed");
    source.closest("details[data-close-on-success]")?.removeAttribute("open");
  });
  await refresh();
}

/**
 * Resolves only if this page stays or comes back, so a form is busy while the next page loads.
 *
 * @param {string} address
 */
async function navigate(address) {
  const [target, fragment] = new URL(address, location.href).href.split("#");
  const isSamePage = fragment !== undefined && target === location.href.split("#")[0];
  location.assign(address);
  if (isSamePage) return;
  await new Promise((resolve) => {
    addEventListener("pageshow", ({ persisted }) => persisted && resolve(undefined));
    setTimeout(resolve, NAVIGATION_TIMEOUT_MS);
  });
}

let latest = Promise.resolve();
let waiting = false;

/** Fetches the page again and patches it. A burst of changes costs at most two fetches. */
export function refresh() {
  if (!waiting) {
    waiting = true;
    latest = latest.then(() => {
      waiting = false;
      // While the app is away the page stays as it is. Its return is announced as a change.
      return load().catch(() => {});
    });
  }
  return latest;
}

async function load() {
  const response = await fetch(location.href, { headers: { accept: "text/html" } });
  if (response.status >= 500) return;
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  // Anything else is the gateway's own page, such as its sign-in.
  if (!next.querySelector("body[data-kit]")) return;
  localizeTimes(next);
  document.title = next.title;
  const focused = document.activeElement;
  guardChange(() => {
    patch(document.body, next.body);
    // An element that had to move has lost the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement) {
      focused.focus({ preventScroll: true });
    }
    window.dispatchEvent(new Event("loggia:patched"));
  });
}

/** @param {Document} page */
function localizeTimes(page) {
  for (const time of page.querySelectorAll("time[data-local]")) {
    time.textContent = LOCAL_TIME.format(new Date(time.getAttribute("datetime") ?? ""));
  }
}
