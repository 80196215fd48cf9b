// One call of a form tool: fill the form, submit it or let the person, and find the result.

/* global fillForm, member, announceActivation, nextTask */
/* exported callForm, abandonCall, watchSubmissions, installSubmitApi */

/**
 * @typedef {object} FormCall
 * @property {PromiseWithResolvers<unknown>} result
 * @property {Invocation["onStage"]} onStage
 * @property {SubmitEvent} [submission]
 * @property {boolean} [answered] by `respondWith`, or by a navigation that is on its way
 */

/** @type {WeakMap<EventTarget, FormCall>} */
const formCalls = new WeakMap();
/** @type {WeakMap<Event, FormCall>} */
const agentSubmissions = new WeakMap();

/**
 * A call that navigates never resolves: the next document has its result.
 * @param {HTMLFormElement} form
 * @param {string} name
 * @param {Record<string, unknown>} input
 * @param {Invocation} invocation
 */
async function callForm(form, name, input, { signal, onStage }) {
  const isAutomatic = member(form, "hasAttribute")("toolautosubmit");
  if (!isAutomatic && !submitButtonOf(form)) {
    throw new Error("The form has neither `toolautosubmit` nor a submit button.");
  }
  onStage("runs");
  await fillForm(form, input);
  signal.throwIfAborted();

  /** @type {FormCall} */
  const call = { result: Promise.withResolvers(), onStage };
  formCalls.get(form)?.result.reject(new Error("A later call filled the form again."));
  formCalls.set(form, call);
  signal.addEventListener("abort", () => call.result.reject(signal.reason));
  if (isAutomatic) {
    member(form, "requestSubmit")(submitButtonOf(form));
    if (!call.submission) call.result.reject(new Error(whyInvalid(form)));
  } else {
    submitButtonOf(form)?.focus();
    onStage("waits");
  }
  // Earlier versions of Chromium fired a form's events at the window.
  announceActivation(name, signal, window);
  return call.result.promise.finally(() => formCalls.get(form) === call && formCalls.delete(form));
}

/** @param {HTMLFormElement} form is no longer a tool */
function abandonCall(form) {
  const call = formCalls.get(form);
  if (call && !call.submission) call.result.reject(new Error("The form went away before it was submitted."));
}

/** @param {EventTarget} root */
function watchSubmissions(root) {
  root.addEventListener("submit", (event) => void onSubmit(/** @type {SubmitEvent} */ (event)), true);
  root.addEventListener("reset", resetCall, true);
}

function installSubmitApi() {
  Object.defineProperties(SubmitEvent.prototype, {
    agentInvoked: {
      configurable: true,
      get() {
        return agentSubmissions.has(this);
      },
    },
    respondWith: { configurable: true, writable: true, value: respondWith },
  });
  // A handler may check the input, prevent the event, and then submit the form itself.
  const { submit } = HTMLFormElement.prototype;
  HTMLFormElement.prototype.submit = function () {
    const call = formCalls.get(this);
    if (call && !call.answered) expectNavigation(call, this);
    submit.call(this);
  };
}

/**
 * @this {SubmitEvent}
 * @param {unknown} result
 */
function respondWith(result) {
  const call = agentSubmissions.get(this);
  if (!call || !this.defaultPrevented || this.eventPhase === Event.NONE) {
    const rule = "Call respondWith after preventDefault, while an agent's submit event is dispatched.";
    throw new DOMException(rule, "InvalidStateError");
  }
  call.answered = true;
  Promise.resolve(result).then(call.result.resolve, call.result.reject);
}

/** @param {SubmitEvent} event */
async function onSubmit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const call = formCalls.get(form);
  if (!call || call.submission || !event.isTrusted) return;
  call.submission = event;
  agentSubmissions.set(event, call);
  call.onStage("runs");
  await nextTask();
  if (call.answered) return;
  if (!event.defaultPrevented) return expectNavigation(call, form);
  const message = "The app handled the form and gave no result: it called preventDefault without respondWith.";
  call.result.reject(new Error(message));
}

/**
 * @param {FormCall} call
 * @param {HTMLFormElement} form
 */
function expectNavigation(call, form) {
  call.answered = true;
  const submitter = /** @type {HTMLButtonElement | null | undefined} */ (call.submission?.submitter);
  const method = submitter?.formMethod || member(form, "method");
  const target = submitter?.formTarget || member(form, "target");
  if (method === "dialog" || !["", "_self"].includes(target)) return call.result.resolve(null);
  call.onStage("navigates");
  // A router may keep the document after all.
  navigation?.addEventListener("navigatesuccess", () => call.result.resolve(null), { once: true });
}

/** @param {Event} event */
async function resetCall(event) {
  const call = event.target && formCalls.get(event.target);
  if (!call) return;
  await nextTask();
  if (!event.defaultPrevented && !call.submission) call.result.reject(new Error("The form was reset."));
}

/** @param {HTMLFormElement} form */
function submitButtonOf(form) {
  const controls = [...member(form, "elements"), ...member(form, "querySelectorAll")("input[type=image]")];
  return /** @type {HTMLButtonElement[]} */ (controls).find(
    (control) => ["submit", "image"].includes(control.type) && control.matches(":enabled"),
  );
}

/** @param {HTMLFormElement} form */
function whyInvalid(form) {
  const controls = /** @type {HTMLInputElement[]} */ ([...member(form, "elements")]);
  const faults = controls.filter((control) => control.willValidate && control.validationMessage);
  return ["The form was not submitted.", ...faults.map((it) => `${it.name}: ${it.validationMessage}`)].join(" ");
}
