// Turns a form's controls into an action's typed input.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement | HTMLButtonElement} Control */

/**
 * Starts from the JSON in `data-input` on the form and the button, then adds each named control.
 * `a.b` nests, `a.0.b` makes a list and `a[]` adds to one. An empty control is left out.
 *
 * @param {HTMLFormElement | null} form
 * @param {HTMLElement | null} button
 * @returns {object}
 */
export function inputOf(form, button) {
  return withoutGaps(inputWithGaps(form, button));
}

/**
 * The controls behind a field of the input that was sent: one, or all those of a list or an object.
 *
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @param {string} field A path such as `items.0.amount`, where 0 is the first row that was not empty.
 */
export function controlsFor(form, button, field) {
  /** @type {any} */
  let value = inputWithGaps(form, button);
  const keys = field.split(".").map((sent) => {
    const key = (Array.isArray(value) && Object.keys(value)[Number(sent)]) || sent;
    value = value?.[key];
    return key;
  });
  const name = keys.join(".");
  const list = `${name.replace(/\.\d+$/, "")}[]`;
  const controls = /** @type {Control[]} */ ([...form.querySelectorAll("input, select, textarea")]);
  return controls.filter(
    (control) =>
      control.type !== "hidden" && ([name, list].includes(control.name) || control.name.startsWith(`${name}.`)),
  );
}

/**
 * Whether the page supplies this field, and not the person.
 *
 * @param {HTMLFormElement | null} form
 * @param {HTMLElement | null} button
 * @param {string} field
 */
export function isFixed(form, button, field) {
  const [key = ""] = field.split(".");
  const hidden = form?.querySelector(`input[type=hidden][name="${CSS.escape(field)}"]`);
  return !!hidden || Object.hasOwn({ ...fixedInput(form), ...fixedInput(button) }, key);
}

/**
 * @param {HTMLFormElement | null} form
 * @param {HTMLElement | null} button
 */
function inputWithGaps(form, button) {
  const input = { ...fixedInput(form), ...fixedInput(button) };
  const controls = /** @type {Iterable<Control>} */ (form?.elements ?? []);
  for (const control of controls) {
    if (!control.name || control.matches(":disabled, fieldset, output")) continue;
    if (control instanceof HTMLButtonElement && control !== button) continue;
    for (const value of valuesOf(control)) set(input, control.name, value);
  }
  return input;
}

/** @param {HTMLElement | null} element */
function fixedInput(element) {
  return JSON.parse(element?.dataset.input ?? "{}");
}

/**
 * @param {Control} control
 * @returns {unknown[]}
 */
function valuesOf(control) {
  if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) {
    if (!control.hasAttribute("value")) return [control.checked];
    if (!control.checked) return [];
  }
  const texts =
    control instanceof HTMLSelectElement
      ? Array.from(control.selectedOptions, (option) => option.value)
      : [control.value];
  const sent = texts.filter((text) => text !== "" || "sendEmpty" in control.dataset);
  return sent.map((text) => typed(text, control.dataset.type ?? control.type));
}

/**
 * @param {string} text
 * @param {string} type
 */
function typed(text, type) {
  if (type === "json") return JSON.parse(text);
  // Text that is no number goes as it is, so that the refusal names the field.
  const numeric = ["number", "range"].includes(type) && text.trim() && Number.isFinite(+text);
  return numeric ? +text : text;
}

/**
 * @param {any} target
 * @param {string} name
 * @param {unknown} value
 */
function set(target, name, value) {
  const [key = "", next, ...rest] = name.split(".");
  if (next !== undefined) {
    if (!Object.hasOwn(target, key)) target[key] = /^\d+$/.test(next) ? [] : {};
    set(target[key], [next, ...rest].join("."), value);
  } else if (key.endsWith("[]")) {
    (target[key.slice(0, -2)] ??= []).push(value);
  } else {
    target[key] = value;
  }
}

/**
 * Closes the gaps that empty rows leave in a list.
 *
 * @param {any} value
 * @returns {any}
 */
function withoutGaps(value) {
  if (Array.isArray(value)) return Object.values(value).map(withoutGaps);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withoutGaps(field)]));
}
