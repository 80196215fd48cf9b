// To an app, `_top` is its own outermost document. The sandbox takes it for the page, and refuses.

/* exported keepTargetsInApp, submitCopy */

/** @param {Window & typeof globalThis} view the app's own window, or that of a frame of its own */
function keepTargetsInApp(view) {
  const { document: inside, HTMLFormElement: Form, open: nativeOpen } = view;
  /** @type {(target: unknown) => boolean} */
  const meansApp = (target) => ([view, view.parent].includes(window) ? /^_(top|parent)$/i : /^_top$/i).test(String(target));
  /** @type {(element: Element) => string | null | undefined} */
  const targetOf = (element) =>
    view.Element.prototype.getAttribute.call(element, "target") ??
    inside.querySelector("base[target]")?.getAttribute("target");

  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const path = /** @type {HTMLAnchorElement[]} */ (event.composedPath());
    const link = path.find((it) => ["a", "area"].includes(it.localName) && it.hasAttribute("href"));
    if (!link || !meansApp(targetOf(link))) return;
    if (view === window) return targetSelfOnce(link, "target");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || link.hasAttribute("download"));
    if (isPlain) afterListeners(view, event, () => location.assign(link.href));
  };
  view.addEventListener("click", onClick, true);

  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    const [form, { submitter }] = [/** @type {HTMLFormElement} */ (event.target), event];
    const ownTarget = submitter?.getAttribute("formtarget");
    if (!meansApp(ownTarget ?? targetOf(form))) return;
    if (view !== window) afterListeners(view, event, () => submitInApp(form, submitter));
    else if (submitter && ownTarget) targetSelfOnce(submitter, "formtarget");
    else targetSelfOnce(form, "target");
  };
  view.addEventListener("submit", onSubmit, true);

  const { submit } = Form.prototype;
  Form.prototype.submit = function () {
    if (meansApp(targetOf(this))) {
      if (view !== window) return submitInApp(this, null);
      targetSelfOnce(this, "target");
    }
    submit.call(this);
  };
  view.open = (...given) => {
    const [url, target] = given;
    return meansApp(target) ? open(url && new URL(url, inside.baseURI), "_self") : nativeOpen.apply(view, given);
  };

  inside.addEventListener("load", ({ target }) => adoptFrame(/** @type {HTMLIFrameElement} */ (target)), true);
}

/** @param {HTMLIFrameElement} frame any element that has loaded */
function adoptFrame({ contentDocument, contentWindow, sandbox }) {
  // What the app has sandboxed gains nothing here.
  const mayNavigateTop = !sandbox?.length || /allow-top-navigation/.test(sandbox.value);
  if (contentDocument && mayNavigateTop) keepTargetsInApp(/** @type {any} */ (contentWindow));
}

/**
 * Aims an element at its own frame until the browser has acted on it.
 * @param {Element} element
 * @param {string} attribute
 */
function targetSelfOnce(element, attribute) {
  const before = element.getAttribute(attribute);
  element.setAttribute(attribute, "_self");
  setTimeout(() => (before === null ? element.removeAttribute(attribute) : element.setAttribute(attribute, before)));
}

/**
 * Takes the place of an event's default action, unless the app prevents that.
 * @param {Window} view
 * @param {Event} event
 * @param {() => void} act
 */
function afterListeners(view, event, act) {
  /** @param {Event} bubbled */
  const last = (bubbled) => {
    if (bubbled !== event || event.defaultPrevented) return;
    event.preventDefault();
    act();
  };
  view.addEventListener(event.type, last, { once: true });
}

/**
 * The sandbox lets no frame navigate its parent, so the app's own document sends the form.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
function submitInApp(form, submitter) {
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const { href } = new URL(action || form.ownerDocument.URL, form.baseURI);
  submitCopy(submitter ?? form, href, new FormData(form, submitter), "_self");
}

/**
 * @param {Element | null} source a form, or its button
 * @param {string} action
 * @param {FormData} entries
 * @param {string} target
 */
function submitCopy(source, action, entries, target) {
  const original = source?.localName === "form" ? source : /** @type {HTMLButtonElement | null} */ (source)?.form;
  const form = Object.assign(document.createElement("form"), { action, target, hidden: true });
  if (!original) form.method = "post";
  for (const name of ["method", "enctype", "accept-charset"]) {
    const value = source?.getAttribute(`form${name}`) ?? original?.getAttribute(name);
    if (value) form.setAttribute(name, value);
  }
  form.addEventListener("formdata", ({ formData }) => entries.forEach((value, name) => formData.append(name, value)));
  document.documentElement.append(form);
  form.submit();
  setTimeout(() => form.remove());
}
