// Shows a refusal beside what caused it, and names a field as the person sees it.

import { controlsFor, isFixed } from "./kit-input.js";

/** @import { Control } from "./kit-input.js" */

const NOTE_ID = "kit-refusal";
const PAGE_AT_FAULT = "The app could not use what this page sent. Reload the page and try again.";

// The browser cannot point at a hidden field, and would block the form without a word.
addEventListener("invalid", ({ target }) => target instanceof HTMLElement && reveal(target), true);

/**
 * @param {HTMLElement} source The form, or a control that stands alone.
 * @param {HTMLElement | null} button
 * @param {{code?: string, message?: string, data?: any}} refusal
 */
export function showRefusal(source, button, { code, message = "That did not work.", data }) {
  const note = document.createElement("p");
  note.id = NOTE_ID;
  note.className = code === "approval_pending" ? "notice info" : "notice danger";
  note.role = "alert";
  note.toggleAttribute("data-keep", true);
  note.textContent = message;
  if (!source.isConnected) document.querySelector("main")?.prepend(note);
  else if (source instanceof HTMLFormElement) source.append(note);
  else (source.closest(".actions") ?? source).after(note);

  const field = data?.field;
  if (typeof field === "string") {
    const form = source instanceof HTMLFormElement ? source : null;
    const controls = form ? controlsFor(form, button, field) : [];
    const [first] = controls;
    if (first) markInvalid(first);
    const isPageAtFault = !first && message.includes(`\`${field}\``) && isFixed(form, button, field);
    note.textContent = isPageAtFault ? PAGE_AT_FAULT : renamed(message, field, nameOf(controls));
  }
  note.scrollIntoView({ block: "nearest" });
}

export function clearRefusal() {
  document.getElementById(NOTE_ID)?.remove();
  for (const control of document.querySelectorAll(`[aria-errormessage="${NOTE_ID}"]`)) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-errormessage");
  }
}

/** @param {Control} control */
function markInvalid(control) {
  reveal(control);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", NOTE_ID);
  control.focus();
}

/**
 * Brings a field that must be corrected into view. `kit.css` shows what has `data-revealed`.
 *
 * @param {HTMLElement | null} element
 */
function reveal(element) {
  for (; element; element = element.parentElement) {
    if (element instanceof HTMLDetailsElement) element.open = true;
    if (element instanceof HTMLDialogElement) return;
    if (getComputedStyle(element).display === "none") element.toggleAttribute("data-revealed", true);
  }
}

/**
 * @param {string} message
 * @param {string} field
 * @param {string} name Empty if the field has none on the screen.
 */
function renamed(message, field, name) {
  const quoted = `\`${field}\``;
  if (name || !message.startsWith(`${quoted}: `)) return message.replaceAll(quoted, () => name || "a field");
  return message.slice(quoted.length + 2).replace(/^./, (initial) => initial.toUpperCase());
}

/**
 * One control's label, or the legend of several.
 *
 * @param {Control[]} controls
 */
function nameOf([first, ...others]) {
  if (!first) return "";
  const legend = textOf(first.closest("fieldset")?.querySelector("legend"));
  const labelledBy = document.getElementById(first.getAttribute("aria-labelledby") ?? "");
  const own = textOf(first.labels?.[0]) || first.ariaLabel || textOf(labelledBy);
  return (others.length > 0 && legend) || own || first.getAttribute("placeholder") || legend;
}

/**
 * A label's first piece of text, without the badges, hints and options that follow it.
 *
 * @param {Element | null | undefined} label
 */
function textOf(label) {
  const isControl = (/** @type {Node} */ node) => node instanceof Element && node.matches("select, textarea");
  const texts = [...(label?.childNodes ?? [])].map((node) => (isControl(node) ? "" : node.textContent?.trim()));
  return texts.find(Boolean) ?? "";
}
