// Decides which tools are registered. A client that is offered too many, or sees the list change too
// often, turns them all off and tells nobody. This module uses no browser API.

/** @import { App, Budget } from "../types.js" */
/** @import { Measured } from "./fit.js" */
import { GATEWAY } from "../tools.js";
import { fit } from "./fit.js";

/** An app that was left out returns only if this share of the bytes stays free, so that it does not flap. */
const HEADROOM = 0.1;
/** An app whose list changes by itself this often is left out, or it would spend the others' changes. */
const MAX_UNPROMPTED = 2;
/** The final list cannot shrink when the address grows, so it leaves room for an ordinary one. */
const MIN_FINAL_ADDRESS_LENGTH = 80;

/**
 * @typedef {object} Inputs
 * @property {Measured[]} offered
 * @property {Measured[]} steady of the apps for which it differs from `offered`
 * @property {Pick<App, "id" | "status">[]} apps
 * @property {string | undefined} openApp
 * @property {Budget & {addressLength: number}} limits
 */
/** @typedef {Map<string, Measured[]>} ByApp */

export class ToolSelection {
  /** @type {Measured[]} */
  selected = [];
  /**
   * Apps with tools on offer, of which none is selected.
   * @type {Set<string>}
   */
  appsLeftOut = new Set();
  changes = 0;
  /** Set by an agent's first call. Someone who works by hand is never limited. */
  isCounting = false;
  /** The last allowed change has been made. */
  isFinal = false;
  /**
   * Apps that were opened or called, latest first.
   * @type {string[]}
   */
  #recent = [];
  /** @type {Map<string, number>} */
  #unprompted = new Map();
  /** @type {ByApp} */
  #steady = new Map();

  /** @param {string} app changed its list, and neither a call nor the person caused that */
  noteUnprompted(app) {
    if (this.isCounting) this.#unprompted.set(app, (this.#unprompted.get(app) ?? 0) + 1);
  }

  /** @param {string} app is kept in preference to others from now on */
  prefer(app) {
    this.#recent = [app, ...this.#recent.filter((other) => other !== app)];
  }

  /**
   * Selects again. If the tools differ from last time, that is one change.
   * @param {Inputs} inputs
   */
  update({ offered, steady, apps, openApp, limits }) {
    const byApp = groupByApp(offered);
    const own = byApp.get(GATEWAY) ?? [];
    byApp.delete(GATEWAY);
    if (openApp && byApp.has(openApp)) this.prefer(openApp);
    this.#rememberSteady(apps, groupByApp(steady), byApp);

    const maxChanges = (this.isCounting && limits.max_changes) || Infinity;
    if (this.isFinal && this.changes < maxChanges) {
      this.isFinal = false;
      this.appsLeftOut.clear();
    }
    if (!this.isFinal) {
      const wanted = this.#choose(own, byApp, openApp, limits, maxChanges < Infinity);
      const isLast = this.changes + 1 >= maxChanges;
      const next = isLast && !this.#isSelected(wanted) ? this.#chooseSteady(own, openApp, limits) : wanted;
      if (!this.#isSelected(next)) {
        this.selected = next;
        this.isFinal = isLast;
        if (this.isCounting) this.changes++;
      }
    }
    const selectedApps = groupByApp(this.selected);
    this.appsLeftOut = new Set([...byApp.keys()].filter((app) => !selectedApps.has(app)));
  }

  /**
   * An app that is down keeps the list that it last had, since its return could add nothing to the final one.
   * @param {Inputs["apps"]} apps
   * @param {ByApp} steady
   * @param {ByApp} offered
   */
  #rememberSteady(apps, steady, offered) {
    /** @param {Inputs["apps"][number]} app */
    const listOf = ({ id, status }) => (status === "up" ? (steady.get(id) ?? offered.get(id)) : this.#steady.get(id));
    this.#steady = new Map(apps.map((app) => [app.id, listOf(app) ?? []]));
  }

  /**
   * @param {Measured[]} own
   * @param {ByApp} byApp
   * @param {string | undefined} openApp
   * @param {Inputs["limits"]} limits
   * @param {boolean} areChangesLimited
   */
  #choose(own, byApp, openApp, limits, areChangesLimited) {
    const isNoisy = (/** @type {string} */ app) => (this.#unprompted.get(app) ?? 0) >= MAX_UNPROMPTED;
    const order = this.#ranked(byApp, openApp).filter((app) => !(areChangesLimited && isNoisy(app)));
    const groups = Map.groupBy(order, (app) => (app !== openApp && this.appsLeftOut.has(app) ? "waiting" : "first"));
    const toolsOf = (/** @type {string[]} */ apps = []) => apps.map((app) => byApp.get(app) ?? []);

    const kept = fit(own, toolsOf(groups.get("first")), limits);
    // Room that has come free is not worth one of an agent's changes by itself.
    if (areChangesLimited && this.#isSelected(kept)) return kept;
    return fit(kept, toolsOf(groups.get("waiting")), { ...limits, max_bytes: limits.max_bytes * (1 - HEADROOM) });
  }

  /**
   * @param {Measured[]} own
   * @param {string | undefined} openApp
   * @param {Inputs["limits"]} limits
   */
  #chooseSteady(own, openApp, limits) {
    const apps = this.#ranked(this.#steady, openApp).map((app) => this.#steady.get(app) ?? []);
    return fit(own, apps, { ...limits, addressLength: Math.max(limits.addressLength, MIN_FINAL_ADDRESS_LENGTH) });
  }

  /**
   * The open app, then those used lately, then those that are selected, then the rest.
   * @param {ByApp} byApp
   * @param {string | undefined} openApp
   */
  #ranked(byApp, openApp) {
    const order = new Set([openApp ?? "", ...this.#recent, ...groupByApp(this.selected).keys(), ...byApp.keys()]);
    return [...order].filter((app) => byApp.has(app));
  }

  /** @param {Measured[]} tools */
  #isSelected(tools) {
    const fingerprints = new Set(this.selected.map(({ fingerprint }) => fingerprint));
    return tools.length === this.selected.length && tools.every(({ fingerprint }) => fingerprints.has(fingerprint));
  }
}

/** @param {Measured[]} tools */
const groupByApp = (tools) => Map.groupBy(tools, ({ tool }) => tool.app);
