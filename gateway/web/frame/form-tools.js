// Keeps a tool registered for each `<form toolname tooldescription>`, as the document changes.

/* global abandonCall, callForm, watchSubmissions, installSubmitApi, formSchema, member, debounceToNextTask, addTool,
   announceChange, removeTool */
/* exported watchForms, syncForms */

const WATCHED_ATTRIBUTES = `toolname tooltitle tooldescription toolparamdescription aria-description
  name type value id for form required disabled readonly multiple pattern min max step`.split(/\s+/);

/** @type {Map<HTMLFormElement, Registered>} */
const formTools = new Map();
/** @type {Set<WeakRef<Document | ShadowRoot>>} */
const roots = new Set();
const observer = new MutationObserver(debounceToNextTask(syncForms));

function watchForms() {
  installSubmitApi();
  watchRoot(document);
  watchSubmissions(window);
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    watchRoot(root);
    watchSubmissions(root);
    return root;
  };
}

/** @param {Document | ShadowRoot} root */
function watchRoot(root) {
  roots.add(new WeakRef(root));
  observer.observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: WATCHED_ATTRIBUTES,
  });
}

function syncForms() {
  const wanted = new Map(toolForms().map((form) => [form, describeForm(form)]));
  for (const [form, tool] of formTools) {
    if (wanted.get(form)?.name === tool.name) continue;
    formTools.delete(form);
    removeTool(tool);
    abandonCall(form);
  }
  for (const [form, descriptor] of wanted) {
    const tool = formTools.get(form);
    if (tool) redescribe(tool, JSON.stringify(descriptor));
    else addForm(form, descriptor);
  }
}

function toolForms() {
  const forms = [...roots].flatMap((reference) => {
    const root = reference.deref();
    if (!root) roots.delete(reference);
    return root?.isConnected ? [...root.querySelectorAll("form[toolname][tooldescription]")] : [];
  });
  return forms.filter((form) => form instanceof HTMLFormElement);
}

/**
 * @param {HTMLFormElement} form
 * @returns {Descriptor}
 */
function describeForm(form) {
  const [name, title, description] = ["toolname", "tooltitle", "tooldescription"].map(
    (attribute) => member(form, "getAttribute")(attribute) ?? "",
  );
  return { name, title, description, inputSchema: formSchema(form) };
}

/**
 * @param {Registered} tool
 * @param {string} json
 */
function redescribe(tool, json) {
  if (tool.json === json) return;
  tool.json = json;
  announceChange();
}

/**
 * @param {HTMLFormElement} form
 * @param {Descriptor} descriptor
 */
function addForm(form, descriptor) {
  try {
    const tool = addTool(descriptor, (input, invocation) => callForm(form, tool.name, input, invocation));
    formTools.set(form, tool);
  } catch {
    // A form whose name is invalid or taken is no tool, and Chromium says nothing of it either.
  }
}
