// Keeps a button from acting on a click that was not meant for it: the second of a double click,
// or one aimed at whatever was in its place a moment ago.

/** About what a person needs to notice a change, and the usual limit of a double click. */
const REACTION_MS = 500;
const BUTTONS = "button, input[type=submit]";

/**
 * When each button, or form without one, may run again.
 *
 * @type {WeakMap<EventTarget, number>}
 */
const blockedUntil = new WeakMap();

// These capture on the window, so that no listener of the app's sees what they cancel.
addEventListener("click", onClick, true);
addEventListener("submit", (event) => isBlocked(event.target) && cancel(event), true);
addEventListener("keydown", onKeyDown, true);
addEventListener("input", onInput, true);
addEventListener("toggle", onToggle, true);
// The click that opened this page may have been the first of two.
buttonsIn(document).forEach(ignorePointer);

/**
 * Makes a change to the page. Each button that it adds, moves or gives another meaning waits until
 * the person has had time to see that.
 *
 * @param {() => void} change
 */
export function guardChange(change) {
  const before = new Map(buttonsIn(document).map((button) => [button, snapshot(button)]));
  change();
  // All are measured first, because each animation would force another layout.
  const after = new Map(buttonsIn(document).map((button) => [button, snapshot(button)]));
  for (const [button, now] of after) {
    const was = before.get(button);
    if (was && was.meaning !== now.meaning) block(button);
    else if (!was || hasMoved(was.box, now.box)) ignorePointer(button);
  }
}

/**
 * Stops the pointer and the keyboard from running `control` for a moment.
 *
 * @param {HTMLElement} control
 */
export function block(control) {
  blockedUntil.set(control, performance.now() + REACTION_MS);
  if (control.matches(BUTTONS)) ignorePointer(control);
}

/**
 * An animation ends by itself and survives a patch, and browser automation waits for it.
 *
 * @param {HTMLElement} button
 */
function ignorePointer(button) {
  button.animate({ pointerEvents: ["none", "none"] }, REACTION_MS);
}

/** @param {MouseEvent} event */
function onClick(event) {
  const button = event.target instanceof Element && event.target.closest(BUTTONS);
  if (button && (isBlocked(button) || (event.detail > 1 && runsAction(button)))) cancel(event);
}

/**
 * Enter, held down, would submit again and again.
 *
 * @param {KeyboardEvent} event
 */
function onKeyDown(event) {
  if (!event.repeat || event.key !== "Enter") return;
  if (event.target instanceof Element && event.target.matches("button, input")) cancel(event);
}

/**
 * A form with new text in it is not being sent twice.
 *
 * @param {Event} event
 */
function onInput({ target }) {
  const form = formOf(target);
  if (form) for (const control of [form, ...buttonsIn(form)]) blockedUntil.delete(control);
}

/**
 * A `<details>`, dialog or popover can open under the pointer.
 *
 * @param {ToggleEvent} event
 */
function onToggle({ target, newState }) {
  if (newState === "open" && target instanceof Element) buttonsIn(target).forEach(ignorePointer);
}

/** @param {Event} event */
function cancel(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {EventTarget | null} control */
function isBlocked(control) {
  return control !== null && performance.now() < (blockedUntil.get(control) ?? 0);
}

/** @param {Element} button */
function runsAction(button) {
  return button.hasAttribute("data-action") || (!!formOf(button) && !button.matches("[type=button]"));
}

/** @param {HTMLElement} button */
function snapshot(button) {
  const form = formOf(button);
  const sources = [button, form, ...(form?.querySelectorAll("input[type=hidden]") ?? [])];
  const names = ["data-action", "data-input", "action", "value", "disabled"];
  const meaning = JSON.stringify(sources.map((source) => names.map((name) => source?.getAttribute(name))));
  return { meaning, box: button.getBoundingClientRect() };
}

/**
 * Whether the middle of the button is now outside the place that it had.
 *
 * @param {DOMRect} was
 * @param {DOMRect} now
 */
function hasMoved(was, now) {
  const [x, y] = [now.x + now.width / 2, now.y + now.height / 2];
  return x < was.left || x > was.right || y < was.top || y > was.bottom;
}

/** @param {ParentNode} root */
function buttonsIn(root) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(BUTTONS)]);
}

/** @param {EventTarget | null} control */
function formOf(control) {
  return control && "form" in control && control.form instanceof HTMLFormElement ? control.form : null;
}
