// Drops the clicks that a person did not mean: the second half of a double click, a click on a button
// that is still busy, and one on a button that has only just appeared under the pointer.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PX = 8;
/** Longer than a double click, whose first half may land in an app's frame, where the page cannot see it. */
const PAUSE_MS = 600;

/** @type {MouseEvent | undefined} */
let lastClick;
let lastClickTimer = 0;
let wasPressedWhilePaused = false;
/** @type {WeakMap<Element, number>} */
const pauseTimers = new WeakMap();

export function guardClicks() {
  addEventListener("click", filterClick, true);
  addEventListener("pointerdown", (event) => (wasPressedWhilePaused = isPaused(controlOf(event))), true);
  addEventListener("pointermove", (event) => lastClick && !isNear(event, lastClick) && setLastClick(undefined), true);
  // A held Enter key clicks again and again.
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);
}

/**
 * Disables the buttons in `container` until the person has had time to see them.
 * @param {Element} container
 */
export function pauseButtons(container) {
  const buttons = container.querySelectorAll("button");
  for (const button of buttons) button.ariaDisabled = "true";
  clearTimeout(pauseTimers.get(container));
  pauseTimers.set(container, setTimeout(() => buttons.forEach((button) => (button.ariaDisabled = null)), PAUSE_MS));
}

/** @param {MouseEvent} event */
function filterClick(event) {
  const control = controlOf(event);
  if (!control) return;
  const isPointer = event.detail > 0;
  // A script's click passes, so that the gateway refuses it and records the attempt.
  const isEarly = event.isTrusted && (isPaused(control) || (isPointer && wasPressedWhilePaused));
  if (control.ariaBusy || isEarly || (isPointer && isSecondClick(event))) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (isPointer) {
    setLastClick(event);
  }
}

/**
 * `detail` also counts a first click that loaded this document, but not every device sets it.
 * @param {MouseEvent} event
 */
function isSecondClick(event) {
  if (event.detail > 1) return true;
  return lastClick && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS && isNear(event, lastClick);
}

/**
 * The class keeps a second click out of an app's frame that the first has uncovered.
 * @param {MouseEvent | undefined} click
 */
function setLastClick(click) {
  lastClick = click;
  document.body.classList.toggle("just-clicked", Boolean(click));
  clearTimeout(lastClickTimer);
  if (click) lastClickTimer = setTimeout(() => document.body.classList.remove("just-clicked"), DOUBLE_CLICK_MS);
}

/** @param {Event} event */
const controlOf = ({ target }) => (target instanceof Element ? target.closest("a, button, summary") : null);

/** @param {Element | null} control */
const isPaused = (control) => control?.ariaDisabled === "true";

/** @type {(one: MouseEvent, other: MouseEvent) => boolean} */
const isNear = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) <= DOUBLE_CLICK_PX;
