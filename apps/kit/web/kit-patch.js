// Makes the live page match a newer copy. Elements that stay are the same elements, so the focus,
// the scroll position and what the person has typed stay with them.

/** What the person or a script set, and the server knows nothing of. */
const LIVE_ATTRIBUTES = new Set(["open", "aria-busy", "aria-invalid", "aria-errormessage", "data-revealed"]);

/**
 * An element with `data-keep` belongs to a script: it is neither changed nor removed.
 *
 * @param {Node} live
 * @param {Node} next
 */
export function patch(live, next) {
  if (!(live instanceof Element && next instanceof Element)) {
    if (live.nodeValue !== next.nodeValue) live.nodeValue = next.nodeValue;
  } else if (!isKept(live)) {
    // A browser keeps an edited field's value when its default changes, but not a chosen option.
    const chosen = live instanceof HTMLSelectElement ? chosenValue(live) : undefined;
    patchAttributes(live, next);
    patchChildren(live, next);
    if (live instanceof HTMLSelectElement && chosen !== undefined) {
      const option = Array.from(live.options).find(({ value }) => value === chosen);
      if (option) option.selected = true;
    }
  }
}

/**
 * The value that the person chose, if it is not the default.
 *
 * @param {HTMLSelectElement} select
 */
function chosenValue(select) {
  const options = Array.from(select.options);
  const usual = options.find((option) => option.defaultSelected) ?? options[0];
  return select.multiple || select.value === usual?.value ? undefined : select.value;
}

/**
 * @param {Element} live
 * @param {Element} next
 */
function patchAttributes(live, next) {
  for (const name of new Set([...live.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (LIVE_ATTRIBUTES.has(name) || value === live.getAttribute(name)) continue;
    if (value === null) live.removeAttribute(name);
    else live.setAttribute(name, value);
  }
}

/**
 * @param {Element} live
 * @param {Element} next
 */
function patchChildren(live, next) {
  const unmatched = new Set(live.childNodes);
  /** @type {{node: ChildNode, match?: ChildNode | undefined}[]} */
  const pairs = Array.from(next.childNodes, (node) => ({ node }));
  for (const toKey of [keyWithForm, keyWithClass, keyOf]) {
    // Reversed, so that siblings with one key are taken in order by a cheap `pop`.
    const candidates = Map.groupBy([...unmatched].reverse(), toKey);
    for (const pair of pairs) {
      pair.match ??= candidates.get(toKey(pair.node))?.pop();
      if (pair.match) unmatched.delete(pair.match);
    }
  }
  // Removing first means that the rest seldom move.
  for (const node of unmatched) {
    if (!isKept(node)) node.remove();
  }
  let cursor = live.firstChild;
  for (const { node, match } of pairs) {
    while (cursor && cursor !== match && isKept(cursor)) cursor = cursor.nextSibling;
    if (cursor && cursor === match) cursor = cursor.nextSibling;
    else live.insertBefore(match ?? node, cursor);
    if (match) patch(match, node);
  }
}

/**
 * What two nodes must share to be the same one. For a form that includes what it acts on, so typed
 * text never lands in another form.
 *
 * @param {Node} node
 */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const id = node.getAttribute("id");
  if (id) return `${node.nodeName}#${id}`;
  const own = ["name", "type", "data-action", "data-input"].map((name) => node.getAttribute(name));
  const hidden = node.matches("form") ? [...node.querySelectorAll("input[type=hidden]")] : [];
  const target = hidden.map((input) => input.getAttribute("value"));
  return JSON.stringify([node.nodeName, isKept(node), own, target]);
}

/** @param {Node} node */
function keyWithClass(node) {
  return `${keyOf(node)} ${node instanceof Element ? node.getAttribute("class") : ""}`;
}

/**
 * Tells similar containers apart by the first form in each.
 *
 * @param {Node} node
 */
function keyWithForm(node) {
  const form = node instanceof Element && node.querySelector("form");
  return `${keyWithClass(node)} ${form ? keyOf(form) : ""}`;
}

/** @param {Node} node */
function isKept(node) {
  return node instanceof Element && node.hasAttribute("data-keep");
}
