// Keeps the keyboard from apps that are not on screen. `inert` does not reach into a frame, so one
// that focuses a field, as many do when they load, would get what the person is typing elsewhere.

import { frames } from "./manager.js";

/** The page gets no event when the focus moves from one frame to another. */
const CHECK_INTERVAL_MS = 50;

/** @type {Element | null} */
let lastAllowed = null;

export function guardFocus() {
  addEventListener("focusin", check);
  addEventListener("blur", () => setTimeout(check));
  setInterval(check, CHECK_INTERVAL_MS);
}

function check() {
  const holder = document.activeElement;
  if (!(holder instanceof HTMLIFrameElement && holder.inert)) return void (lastAllowed = holder);
  const previous = lastAllowed;
  holder.blur();
  window.focus();
  for (const frame of frames.values()) if (frame.element === holder) frame.countStolenFocus();
  if (!(previous instanceof HTMLElement) || previous.inert) return;
  // Focusing a frame's element would leave it the `activeElement` when another frame takes the focus.
  if (previous instanceof HTMLIFrameElement) previous.contentWindow?.focus();
  else previous.focus({ preventScroll: true });
  // The browser has forgotten which control in the frame had the focus, and the bridge has not.
  for (const frame of frames.values()) if (frame.element === previous) frame.post({ type: "refocus" });
}
