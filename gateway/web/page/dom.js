// Building the page's elements. Strings always become text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Makes an element. A function listens for its `on…` event, `true` sets a boolean attribute, and
 * `false` or `undefined` sets nothing. An element is busy, and takes no click, until the promise that
 * its `onclick` returns has settled.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => unknown)>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function" && name === "onclick") element.onclick = (event) => markBusy(element, value(event));
    else if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (typeof value === "string") element.setAttribute(name, value);
    else if (value) element.setAttribute(name, "");
  }
  element.append(...present(children));
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/**
 * Rebuilds an element's children if `state` differs from last time. Focus, and any open
 * `<details>`, pass to the new element with the same id.
 * @param {Element} element
 * @param {unknown} state everything that `build` reads, as JSON
 * @param {() => Child} build
 * @returns {boolean} whether it was rebuilt
 */
export function draw(element, state, build) {
  const key = JSON.stringify(state);
  if (drawn.get(element) === key) return false;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement?.id;
  const opened = [...element.querySelectorAll("details[open][id]")].map((details) => details.id);
  fill(element, build());
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  return true;
}

/** @param {string} id of an element in index.html */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element;
}

/**
 * Opens a modal dialog, which removes itself when it closes.
 * @param {string} title
 * @param {Child[]} children inside a form, so that a plain button closes it
 */
export function showDialog(title, ...children) {
  const form = h("form", { class: "stack", method: "dialog" }, h("h2", {}, title), ...children);
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {Element} element
 * @param {unknown} work
 */
function markBusy(element, work) {
  if (!(work instanceof Promise)) return;
  element.ariaBusy = "true";
  void work.finally(() => (element.ariaBusy = null));
}

/** @param {Child[]} children */
const present = (children) =>
  children.flat().filter((child) => child instanceof Node || typeof child === "string");
