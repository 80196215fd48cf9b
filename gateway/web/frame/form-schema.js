// A form's parameters and their schema, as Chromium derives them.

/* exported member, parametersOf, formSchema, parameterSchema, isNumeral */

const TEXT_TYPES = ["text", "email", "search", "tel", "url", "password", "textarea"];
const WRITABLE_TYPES = [...TEXT_TYPES, "number", "date", "datetime-local", "month", "week", "time"];
const MONTH = "[0-9]{4}-(0[1-9]|1[0-2])";
const DATE_ADVICE = "Dates MUST be provided in 'YYYY-MM-DD' format.";
const LABELABLE = "button, input, meter, output, progress, select, textarea";

/**
 * A member of the form itself. `form.elements` would be the control of that name, if it has one.
 * @template {keyof HTMLFormElement & string} K
 * @param {HTMLFormElement} form
 * @param {K} key
 * @returns {HTMLFormElement[K]}
 */
function member(form, key) {
  const value = Reflect.get(HTMLFormElement.prototype, key, form);
  return typeof value === "function" ? value.bind(form) : value;
}

/**
 * The controls that can be changed, by name, in the order of their first appearance.
 * @param {HTMLFormElement} form
 */
function parametersOf(form) {
  const controls = /** @type {Control[]} */ ([...member(form, "elements")]).filter(
    (control) =>
      control.matches("input:enabled, select:enabled, textarea:enabled") &&
      !(control.hasAttribute("readonly") && WRITABLE_TYPES.includes(control.type)),
  );
  const named = Map.groupBy(controls, (control) => control.name.trim());
  named.delete("");
  return named;
}

/** @param {HTMLFormElement} form */
function formSchema(form) {
  const described = [...parametersOf(form)].flatMap(([name, controls]) => {
    const schema = parameterSchema(controls);
    return schema ? { name, controls, schema: { ...schema, description: descriptionOf(controls) } } : [];
  });
  return {
    type: "object",
    properties: Object.fromEntries(described.map(({ name, schema }) => [name, schema])),
    required: described.filter(({ controls }) => controls.some((it) => it.required)).map(({ name }) => name),
  };
}

/**
 * Nothing, for controls that an agent cannot fill.
 * @param {Control[]} controls
 * @returns {{type: string, enum?: string[], items?: {enum: string[]}, [keyword: string]: unknown} | undefined}
 */
function parameterSchema(controls) {
  const [first] = controls;
  const { type } = first;
  if (controls.some((control) => control.type !== type)) return undefined;
  const labelled = () => oneOf(controls.map((it) => [it.value, labelOf(it) || undefined]));
  if (type === "radio") return labelled();
  if (controls.length > 1) return type === "checkbox" ? someOf(labelled()) : undefined;

  if (first instanceof HTMLSelectElement) {
    const choice = oneOf([...first.options].map((option) => [option.value, option.textContent]));
    return first.multiple ? someOf(choice) : choice;
  }
  if (TEXT_TYPES.includes(type) || (type === "hidden" && first.getAttribute("toolparamdescription"))) {
    return { type: "string", pattern: patternOf(first) };
  }
  if (type === "checkbox") return { type: "boolean" };
  if (type === "number") return { type: "number", ...boundsOf(first), pattern: patternOf(first) };
  if (type === "range") return { type: "number", ...boundsOf(first) };
  const format = {
    date: "date",
    "datetime-local": `^${MONTH}-[0-9]{2}T${timePattern(first)}$`,
    month: `^${MONTH}$`,
    week: "^[0-9]{4}-W(0[1-9]|[1-4][0-9]|5[0-3])$",
    time: `^${timePattern(first)}$`,
    color: "^#[0-9a-zA-Z]{6}$",
  }[type];
  return format ? { type: "string", format } : undefined;
}

/** @param {[value: string, title: string | undefined][]} choices */
function oneOf(choices) {
  const anyOf = choices.map(([value, title]) => ({ type: "string", const: value, title }));
  return { type: "string", anyOf, enum: choices.map(([value]) => value) };
}

/** @param {ReturnType<typeof oneOf>} items */
const someOf = (items) => ({ type: "array", items, uniqueItems: true });

/** @param {Control} control */
function patternOf(control) {
  const pattern = control instanceof HTMLInputElement ? control.getAttribute("pattern") : null;
  try {
    if (pattern !== null && new RegExp(pattern, "v")) return pattern;
  } catch {
    // The browser ignores it too.
  }
  return undefined;
}

/** @param {Control} control */
function boundsOf(control) {
  const isRange = control.type === "range";
  const [min, max] = [numberAt(control, "min"), numberAt(control, "max")];
  const minimum = isRange ? (min ?? 0) : min;
  const maximum = isRange ? Math.max(max ?? 100, min ?? 0) : max;
  const step = stepOf(control) ?? 1;
  const steps = (min ?? numberAt(control, "value") ?? 0) / step;
  const isFree = !isRange && control.getAttribute("step")?.toLowerCase() === "any";
  // Steps count from the minimum, so they are multiples only if that is one.
  const isMultiple = !isFree && Math.abs(steps - Math.round(steps)) < 1e-9;
  return { minimum, maximum, multipleOf: isMultiple ? step : undefined };
}

/** @param {Control} control */
function timePattern(control) {
  const step = stepOf(control) ?? 60;
  const fraction = step < 1 ? "(\\.[0-9]{1,3})?" : "";
  return `([01][0-9]|2[0-3]):[0-5][0-9]${step < 60 ? `(:[0-5][0-9]${fraction})?` : ""}`;
}

/** @param {Control} control */
function stepOf(control) {
  const step = numberAt(control, "step");
  return step && step > 0 ? step : undefined;
}

/**
 * @param {Control} control
 * @param {string} attribute
 */
function numberAt(control, attribute) {
  const text = control.getAttribute(attribute) ?? "";
  return isNumeral(text) ? Number(text) : undefined;
}

/** @param {string} text */
const isNumeral = (text) => /^-?(\d+|\d*\.\d+)(e[+-]?\d+)?$/i.test(text);

/** @param {Control[]} controls */
function descriptionOf(controls) {
  const [first] = controls;
  const own =
    controls.length > 1
      ? fieldsetAround(controls)?.getAttribute("toolparamdescription")
      : first.getAttribute("toolparamdescription") || labelOf(first) || first.getAttribute("aria-description");
  if (first.type === "date") return own ? `${own} (${DATE_ADVICE})` : DATE_ADVICE;
  return own || undefined;
}

/**
 * The nearest that holds them all, within their form.
 * @param {Control[]} controls
 */
function fieldsetAround(controls) {
  let around = controls[0].closest("fieldset, form");
  while (around instanceof HTMLFieldSetElement) {
    const fieldset = around;
    if (controls.every((control) => fieldset.contains(control))) return fieldset;
    around = fieldset.parentElement?.closest("fieldset, form") ?? null;
  }
  return undefined;
}

/** @param {Control} control */
const labelOf = (control) => [...(control.labels ?? [])].map((label) => wordsIn(label).trim()).join("; ");

/**
 * A label's text, without that of the controls inside it.
 * @param {Node} node
 * @returns {string}
 */
function wordsIn(node) {
  if (node instanceof Text) return node.data;
  return node instanceof Element && !node.matches(LABELABLE) ? [...node.childNodes].map(wordsIn).join("") : "";
}
