// A form from a tool's input schema. It only turns text into values: the gateway judges them.

/** @import { Input, Schema } from "../types.js" */
import { h } from "../dom.js";
import { withCode } from "../views/parts.js";

/**
 * @typedef {object} Widget
 * @property {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} element
 * @property {(text: string) => unknown} parse throws if the text is no such value
 */

/**
 * @param {Schema} schema
 * @param {Input} initial
 */
export function schemaForm({ properties = {}, required = [] }, initial) {
  const fields = Object.entries(properties).map(([name, property], index) => {
    const schema = typeof property === "object" ? property : {};
    return field(`argument-${index}`, name, schema, required.includes(name), initial[name]);
  });
  // Schemas often arrive with their properties in alphabetical order.
  const rank = (/** @type {{name: string}} */ { name }) =>
    required.includes(name) ? required.indexOf(name) : required.length;
  fields.sort((a, b) => rank(a) - rank(b));

  return {
    elements: fields.map(({ wrapper }) => wrapper),

    /**
     * The arguments, leaving out what is empty; or nothing, after pointing at a field that cannot be read.
     * @returns {Input | undefined}
     */
    read() {
      const entries = [];
      for (const { name, element, parse } of fields) {
        element.ariaInvalid = null;
        try {
          if (element.value !== "") entries.push([name, parse(element.value)]);
        } catch {
          element.setCustomValidity("Enter valid JSON.");
          element.reportValidity();
          return undefined;
        }
      }
      return Object.fromEntries(entries);
    },

    /** @param {unknown} path of the field that the gateway refused */
    markInvalid(path) {
      const [name] = String(path).match(/[^./[]+/) ?? [];
      const element = fields.find((field) => field.name === name)?.element;
      if (element) element.ariaInvalid = "true";
    },
  };
}

/**
 * @param {string} id
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @param {unknown} value
 */
function field(id, name, schema, required, value) {
  const { element, parse } = control(schema, value);
  element.id = id;
  element.required = required;
  element.setAttribute("aria-describedby", `${id}-hint`);
  element.addEventListener("input", () => element.setCustomValidity(""));
  const wrapper = h(
    "div",
    { class: "field" },
    h(
      "div",
      { class: "row between" },
      h("label", { for: id, class: "mono" }, name),
      !required && h("span", { class: "hint" }, "optional"),
    ),
    element,
    h("p", { class: "hint", id: `${id}-hint`, hidden: !schema.description }, withCode(String(schema.description ?? ""))),
  );
  return { name, element, parse, wrapper };
}

/**
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {Widget}
 */
function control(schema, value) {
  const types = [schema.type].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const choices =
    schema.enum?.filter((choice) => choice !== null) ?? (type === "boolean" ? [true, false] : undefined);
  const text = value === undefined || value === null ? "" : asText(value);
  const placeholder =
    schema.default === undefined || schema.default === null ? undefined : asText(schema.default);

  if (choices) {
    const options = choices.map((choice) => h("option", { selected: choice === value }, asText(choice)));
    const element = h("select", {}, h("option", { value: "" }), options);
    return { element, parse: () => choices[element.selectedIndex - 1] };
  }
  if (type === "string") {
    return {
      element: h("input", { type: schema.format === "date" ? "date" : "text", value: text, placeholder }),
      parse: String,
    };
  }
  if (type === "number" || type === "integer") {
    return {
      element: h("input", {
        type: "number",
        step: type === "number" ? "any" : "1",
        value: text,
        placeholder,
      }),
      parse: Number,
    };
  }
  const example =
    placeholder ?? (type === "array" ? "JSON: [ … ]" : type === "object" ? "JSON: { … }" : "JSON");
  return {
    element: h(
      "textarea",
      { class: "mono", spellcheck: "false", placeholder: example },
      text && JSON.stringify(value),
    ),
    parse: JSON.parse,
  };
}

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
