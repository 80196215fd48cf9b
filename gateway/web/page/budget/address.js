// The page's address counts against the budget once for each tool. Where tools cannot be withdrawn to
// make room for a long one, the address bar shows less of it.

/** @import { Measured } from "./fit.js" */
import { linkTo, routeOf } from "../addresses.js";
import { abbreviateAddress, fullAddress } from "../history.js";
import { surface } from "../surface.js";
import { sizeOf } from "./fit.js";

/** @param {Measured[]} tools that stay registered */
export function shortenAddressFor(tools) {
  const address = fullAddress();
  for (const shorter of [address.pathname, linkTo({ ...routeOf(address), path: "/" })]) {
    if (sizeOf(tools, location.href.length) > surface.budget.max_bytes) abbreviateAddress(shorter);
  }
}
