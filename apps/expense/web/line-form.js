// The form that adds or edits an expense. It keeps every mistake in a field that the person sees.

const form = document.getElementById("line");
if (form instanceof HTMLFormElement) {
  setToday(form);
  constrain(form);
  form.addEventListener("input", () => constrain(form));
  window.addEventListener("loggia:patched", () => constrain(form));
}

/**
 * Only the browser knows which day it is for the person.
 * @param {HTMLFormElement} form
 */
function setToday(form) {
  const date = form.querySelector('input[name="date"]:not([value])');
  if (date instanceof HTMLInputElement && !date.value) {
    const now = new Date();
    date.valueAsNumber = Date.UTC(now.getFullYear(), now.getMonth(), now.getDate());
  }
}

/**
 * Leaves out the count that the category hides, and requires both halves of a bill's item.
 * @param {HTMLFormElement} form
 */
function constrain(form) {
  for (const input of form.querySelectorAll("input")) {
    const { category } = input.dataset;
    if (category) input.disabled = category !== form.category.value;
  }
  for (const row of form.querySelectorAll(".item")) {
    const halves = [...row.querySelectorAll("input")];
    for (const input of halves) input.required = halves.some(({ value }) => value);
  }
}
