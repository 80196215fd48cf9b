// The API for a module that extends the page. The demo's is the only one.

/** @import { Input, User } from "./types.js" */
import { reopenRequest } from "./approval/dialog.js";
import { answered, findApproval, refreshInbox } from "./approval/inbox.js";
import { byId, draw, h, showDialog } from "./dom.js";
import { Topic } from "./events.js";
import { runAsAgent } from "./registry.js";
import { open, visit } from "./router.js";
import { restart } from "./session.js";
import { findTool, sessionEnded } from "./surface.js";
import { icon, withCode } from "./views/parts.js";

/** @typedef {"home" | "sidebar"} Place */
/** @typedef {(user: User) => Node | undefined} Addition */
/** @typedef {typeof page} Page */

/** @type {Record<Place, Addition[]>} */
const additions = { home: [], sidebar: [] };
export const additionsChanged = new Topic();

/** @param {Place} place */
export const additionsTo = (place) => additions[place];

const page = {
  h,
  draw,
  icon,
  withCode,
  restart,
  showDialog,
  /** Shows an app, at a path if one is given. */
  open,
  visit,
  /** @param {HTMLElement} panel goes beside the apps */
  dock: (panel) => byId("workspace").append(panel),
  sessionEnded,
  /** @param {string} name of a tool, registered or not */
  isOffered: (name) => Boolean(findTool(name)),

  /**
   * Adds a card to home, or a control to the sidebar. `build` runs each time that place is drawn.
   * @param {Place} place
   * @param {Addition} build
   */
  add(place, build) {
    additions[place].push(build);
    additionsChanged.announce();
  },

  /**
   * Shows a request for approval, and resolves once the person has answered or it has lapsed.
   * @param {string} id
   */
  async ask(id) {
    await refreshInbox();
    const approval = findApproval(id);
    if (approval) reopenRequest(approval);
    return answered(id);
  },

  /**
   * Runs a tool as an agent would. The inspector shows it as a script's call.
   * @param {string} name
   * @param {Input} input
   */
  run: (name, input) => runAsAgent(name, input, "script"),
};

/** @param {string} address of a module that exports `install(page)` */
export async function loadExtension(address) {
  /** @type {{install(page: Page): void}} */
  const extension = await import(address);
  extension.install(page);
}
