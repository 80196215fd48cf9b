// Counts, roles and times as text. Dates are written as the apps' kit writes them, in the reader's time zone.

/** @import { LockedApp } from "./types.js" */

/** @param {Intl.DateTimeFormatOptions} style */
const formatter = (style) => new Intl.DateTimeFormat("en-GB", style).format;

export const day = formatter({ dateStyle: "medium" });
export const clock = formatter({ timeStyle: "medium" });
export const dayAndClock = formatter({ dateStyle: "medium", timeStyle: "medium" });

/** @param {number} count */
export const grouped = (count) => count.toLocaleString("en");

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) => `${grouped(count)} ${count === 1 ? one : many}`;

/** @param {string[]} roles */
export const roleList = (roles) => roles.join(", ") || "no roles";

/** @param {string[]} choices */
export const anyOf = (choices) => new Intl.ListFormat("en", { type: "disjunction" }).format(choices);

/** @param {LockedApp} app */
export const rolesNeeded = ({ roles }) => `Needs the ${anyOf(roles)} role.`;

/** Characters that draw nothing, or reorder their neighbours. */
const INVISIBLE_CHARACTERS = /[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}\u007f-\u009f]/gu;

/**
 * Writes each invisible character as its JSON escape, so that nothing can hide in the text.
 * @param {string} text
 */
export function visible(text) {
  /** @param {string} unit */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE_CHARACTERS, (found) => found.split("").map(escape).join(""));
}
