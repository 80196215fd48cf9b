// Where a tour is chosen: a card on home, and a dialog from the sidebar.

/** @import { Page } from "../../../gateway/web/page/extension.js" */
/** @import { User } from "../../../gateway/web/page/types.js" */
/** @import { Tour } from "./run.js" */
import { audit } from "./audit.js";
import { disclosure } from "./disclosure.js";
import { filing } from "./filing.js";
import { TourPanel } from "./panel.js";
import { pause } from "./pause.js";
import { payment } from "./payment.js";
import { recovery } from "./recovery.js";
import { security } from "./security.js";
import { triage } from "./triage.js";

const TOURS = [filing, triage, payment, recovery, security, disclosure, pause, audit];
const ABOUT =
  "A script, not an AI, calls the real tools as an agent would, and waits where only you can act.";

/** @param {Page} page */
export function tourMenu(page) {
  const { h } = page;
  const panel = new TourPanel(page);
  document.head.append(h("link", { rel: "stylesheet", href: new URL("tours.css", import.meta.url).href }));

  /**
   * @param {Tour} tour
   * @param {User} user
   * @param {string} place keeps the buttons' ids apart
   */
  function row(tour, user, place) {
    const isOpen = tour.roles.some((role) => user.roles.includes(role));
    const roles = tour.roles.join(" or ");
    const start = (/** @type {MouseEvent & {target: Element}} */ { target }) => {
      target.closest("dialog")?.close();
      panel.start(tour);
    };
    const button = { id: `${place}-tour-${tour.id}`, type: "button", class: "small", disabled: !isOpen };
    return h(
      "li",
      {},
      h(
        "div",
        {},
        h("h3", {}, tour.title),
        h("p", { class: "muted small" }, tour.summary, isOpen && ` For any ${roles}.`),
        !isOpen && h("p", { class: "small" }, `Needs the ${roles} role: sign in as ${tour.persona}.`),
      ),
      h("button", { ...button, "aria-label": `Start the tour: ${tour.title}`, onclick: start }, "Start"),
    );
  }

  /**
   * @param {User} user
   * @param {string} place
   */
  const list = (user, place) => [
    h("p", { class: "muted" }, ABOUT),
    h(
      "ul",
      { class: "list tours" },
      TOURS.map((tour) => row(tour, user, place)),
    ),
  ];

  return {
    /** @param {User} user */
    card: (user) =>
      h(
        "section",
        { class: "card tour-card", "aria-label": "Guided tours" },
        h("h2", {}, "Guided tours"),
        list(user, "home"),
      ),

    /** @param {User} user */
    button(user) {
      const close = () => h("div", { class: "actions" }, h("button", {}, "Close"));
      const onclick = () => page.showDialog("Guided tours", list(user, "dialog"), close());
      return h(
        "button",
        { class: "quiet", "aria-haspopup": "dialog", onclick },
        page.icon("forward"),
        "Guided tours",
      );
    },
  };
}
