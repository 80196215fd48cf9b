// The person's passkeys: listing, adding and removing them.

/** @import { Passkey } from "./types.js" */
import { messageOf, request } from "../api.js";
import { fill, h, showDialog } from "../dom.js";
import { signInAddress } from "../sign-in.js";
import { surface } from "../surface.js";
import { errorNotice } from "../views/layout.js";
import { day } from "../words.js";
import { inbox, refreshInbox } from "./inbox.js";
import { addPasskey, lostPasskeyAdvice, removePasskey } from "./webauthn.js";

const RESUME_KEY = "loggia-adding-passkey";
/** Read only as the page loads. Otherwise the document that sets the key before a sign-in would also consume it. */
let shouldResume = Boolean(sessionStorage.getItem(RESUME_KEY));

// An invitation's link leads here.
if (location.pathname === "/" && location.hash === "#passkeys") {
  shouldResume = true;
  history.replaceState(history.state, "", "/");
}

export function showPasskeys() {
  const content = h("div", { class: "stack" }, h("span", { class: "spinner" }));
  const problem = errorNotice();
  const dialog = showDialog(
    "Passkeys",
    h(
      "p",
      { class: "muted" },
      "A script can press a button, but it cannot give your fingerprint, face or PIN. " +
        "Once you have a passkey, every approval asks for it.",
    ),
    content,
    problem,
    h("div", { class: "actions" }, h("button", { formnovalidate: true }, "Close")),
  );
  dialog.classList.add("passkeys");

  let isUpdating = false;

  /** @param {() => Promise<unknown>} [change] */
  async function update(change) {
    // A browser runs one passkey ceremony at a time.
    if (isUpdating) return;
    isUpdating = true;
    fill(problem);
    try {
      await change?.();
      /** @type {{passkeys: Passkey[], fresh: boolean, forced_sign_in: boolean}} */
      const { passkeys, fresh, forced_sign_in } = await request("passkeys");
      const canAdd = fresh || passkeys.length > 0;
      const howToAddFirst = forced_sign_in ? signInAgain : askForLink;
      fill(content, list(passkeys, update), canAdd ? addForm(passkeys.length, add) : howToAddFirst());
    } catch (error) {
      fill(problem, messageOf(error));
    }
    isUpdating = false;
  }

  /** @type {typeof addPasskey} */
  const add = (name, hasOne) =>
    update(async () => {
      await addPasskey(name, hasOne);
      await refreshInbox();
      // The request that led the person here is waiting underneath.
      if (document.querySelector("dialog.approval") && inbox.has_passkey) dialog.close();
    });
  void update();
}

/**
 * @param {Passkey[]} passkeys
 * @param {(change: () => Promise<unknown>) => unknown} update
 */
function list(passkeys, update) {
  /** @param {Passkey} passkey */
  const item = ({ id, name, added_ms, used_ms }) => {
    const used = used_ms ? `last used ${day(used_ms)}` : "never used";
    const remove = { "aria-label": `Remove ${name}`, onclick: () => update(() => removePasskey(id)) };
    return h(
      "li",
      { class: "row between" },
      h("p", {}, h("strong", {}, name), h("small", { class: "muted" }, `Added ${day(added_ms)}, ${used}`)),
      h("button", { type: "button", class: "small", ...remove }, "Remove"),
    );
  };
  if (passkeys.length === 0) return h("p", {}, "You have no passkey yet.");
  return h("ul", { class: "list" }, passkeys.map(item));
}

/**
 * @param {number} count
 * @param {typeof addPasskey} add
 */
function addForm(count, add) {
  const suggested = `Passkey ${count + 1}`;
  const name = h("input", { maxlength: "60", placeholder: suggested, autocomplete: "off" });
  /** @param {Event} event */
  const onclick = (event) => {
    event.preventDefault();
    return add(name.value.trim() || suggested, count > 0);
  };
  return h(
    "div",
    { class: "stack tight" },
    h(
      "div",
      { class: "row add-passkey" },
      h("label", { class: "field" }, "Name of a new passkey", name),
      h("button", { class: "primary", onclick }, "Add a passkey"),
    ),
    count > 0 &&
      h("p", { class: "small muted" }, "To add or remove one, first use one that you have. ", lostPasskeyAdvice()),
  );
}

function signInAgain() {
  const hasProvider = Boolean(surface.user?.subject);
  const onclick = () => sessionStorage.setItem(RESUME_KEY, "yes");
  return h(
    "div",
    { class: "notice warn stack tight" },
    h(
      "p",
      {},
      "Your first passkey needs a fresh sign-in. Sign in again, and add it within five minutes.",
      hasProvider && " If that does not work, ask your administrator for an invitation link.",
    ),
    h(
      "div",
      { class: "actions" },
      hasProvider
        ? h("a", { class: "button primary", href: signInAddress({ fresh: "1" }), onclick }, "Sign in again")
        : h("button", { class: "primary", formmethod: "post", formaction: "/_loggia/signin/demo", onclick }, "Sign in again"),
      !hasProvider && asSamePersona(),
    ),
  );
}

/** Like a provider's forced sign-in, it keeps the session, with its requests and its agents. */
function asSamePersona() {
  const fields = { persona: surface.user?.sub, fresh: "1", next: location.href };
  return Object.entries(fields).map(([name, value]) => h("input", { type: "hidden", name, value }));
}

function askForLink() {
  return h(
    "div",
    { class: "notice warn stack tight" },
    h("p", {}, "Your first passkey needs an invitation link. Ask your administrator for one, and open it in this browser."),
    h("p", { class: "small" }, "They make it with ", h("code", {}, `loggia passkeys invite ${surface.user?.sub}`)),
  );
}

/** Opens the dialog for a person who left it to sign in, or who followed an invitation. */
export function resumePasskeys() {
  if (!surface.user || !shouldResume) return;
  shouldResume = false;
  sessionStorage.removeItem(RESUME_KEY);
  showPasskeys();
}
