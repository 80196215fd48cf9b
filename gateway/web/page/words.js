// Counts, roles and times in words. Dates are written as the apps' kit writes them, in the reader's time zone.

/** @import { LockedApp } from "./types.js" */

/** @param {Intl.DateTimeFormatOptions} style */
const writer = (style) => new Intl.DateTimeFormat("en-GB", style).format;

export const day = writer({ dateStyle: "medium" });
export const clock = writer({ timeStyle: "medium" });
export const dayAndClock = writer({ dateStyle: "medium", timeStyle: "medium" });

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
