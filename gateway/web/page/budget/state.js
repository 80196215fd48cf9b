// This document's selection of tools, and this browser's switch for the limit on changes.

import { Topic } from "../events.js";
import { ToolSelection } from "./selection.js";

const LIFTED = "loggia.changes-unlimited";

export const selection = new ToolSelection();

/** The person lifted or restored the limit on changes, in any tab. */
export const limitChanged = new Topic();
addEventListener("storage", ({ key }) => (key ?? LIFTED) === LIFTED && limitChanged.announce());

export const isLifted = () => localStorage.getItem(LIFTED) !== null;

/** @param {boolean} lifted */
export function setLifted(lifted) {
  if (lifted) localStorage.setItem(LIFTED, "yes");
  else localStorage.removeItem(LIFTED);
  limitChanged.announce();
}
