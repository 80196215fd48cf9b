// Puts an agent's input into a form's controls: all of it, or none.

/* global isNumeral, parameterSchema, parametersOf */
/* exported fillForm */

/** @typedef {string | boolean | string[]} FieldValue */

/**
 * @param {HTMLFormElement} form
 * @param {Record<string, unknown>} input
 */
async function fillForm(form, input) {
  const parameters = parametersOf(form);
  const fields = Object.entries(input).map(([name, value]) => {
    const controls = parameters.get(name);
    if (!controls) throw new Error(`The form has no parameter named ${name}.`);
    const fieldValue = toFieldValue(controls, value);
    if (fieldValue === undefined) throw new Error(`The form's ${name} does not take ${JSON.stringify(value)}.`);
    return { controls, fieldValue };
  });
  for (const { controls, fieldValue } of fields) {
    for (const control of controls) {
      if (!setValue(control, fieldValue) || control.type === "hidden") continue;
      for (const type of ["input", "change"]) {
        // Awaited, so that a framework redraws between events as it does between real ones.
        await control.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
      }
    }
  }
}

/**
 * The value as the controls hold it, if they can. Scalars of the wrong type are converted.
 * @param {Control[]} controls
 * @param {unknown} value
 * @returns {FieldValue | undefined}
 */
function toFieldValue(controls, value) {
  const schema = parameterSchema(controls);
  if (schema?.items && Array.isArray(value)) {
    const chosen = value.map(String);
    const isOffered = chosen.every((choice) => schema.items?.enum.includes(choice));
    return isOffered && new Set(chosen).size === chosen.length ? chosen : undefined;
  }
  if (!schema || schema.items || typeof value === "object") return undefined;
  const text = String(value);
  if (schema.enum) return schema.enum.includes(text) ? [text] : undefined;
  if (schema.type === "number") return isNumeral(text) ? text : undefined;
  if (schema.type === "boolean") {
    if (Number.isInteger(value)) return value !== 0;
    return /^(true|false|1|0)$/i.test(text) ? /^(true|1)$/i.test(text) : undefined;
  }
  // A control empties a value that it cannot read, such as a date in words.
  const trial = /** @type {Control} */ (controls[0].cloneNode());
  trial.value = text;
  return text === "" || trial.value !== "" ? text : undefined;
}

/**
 * Says whether the control changed.
 * @param {Control} control
 * @param {FieldValue} value
 */
function setValue(control, value) {
  if (!Array.isArray(value)) return assign(control, typeof value === "string" ? "value" : "checked", value);
  if (control instanceof HTMLSelectElement) {
    if (!control.multiple) return assign(control, "value", value[0]);
    return [...control.options].filter((it) => assign(it, "selected", value.includes(it.value))).length > 0;
  }
  const isChosen = value.includes(control.value);
  return (isChosen || control.type === "checkbox") && assign(control, "checked", isChosen);
}

/**
 * Goes past the setter that React puts on an element, which would hide the change from React.
 * @param {Element} element
 * @param {string} property
 * @param {unknown} value
 */
function assign(element, property, value) {
  const before = Reflect.get(element, property);
  Reflect.set(Object.getPrototypeOf(element), property, value, element);
  return Reflect.get(element, property) !== before;
}
