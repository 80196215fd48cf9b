// Going to the sign-in provider, and what a person is told of the claims that it sent.

/** @import { ClaimReport, Site } from "./types.js" */
import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { isLoaded, surface } from "./surface.js";
import { notice } from "./views/layout.js";

let hasFollowedDeepLink = false;

/** The gateway serves the page at an agent's request only so that the person can sign in. */
export const isAskingConsent = () => location.pathname === "/_loggia/oauth/authorize";

/** @param {{fresh?: "1"}} [options] `fresh` has the provider ask who they are, even if it knows */
export function signInAddress(options) {
  const next = location.pathname + location.search + location.hash;
  return `/_loggia/signin/oidc?${new URLSearchParams({ next, ...options })}`;
}

/**
 * Takes a person who followed a deep link straight to the provider, if it is the only way in. The
 * page does it and not the gateway, which never sees the link's fragment.
 * @param {Site | undefined} site
 */
export function followDeepLink(site) {
  // They have signed in, in another tab.
  if (surface.user && isAskingConsent()) return location.reload();
  if (hasFollowedDeepLink || !site || !isLoaded() || surface.user) return;
  hasFollowedDeepLink = true;
  if (site.provider && site.personas.length === 0 && location.pathname !== "/") location.replace(signInAddress());
}

/** Fills itself in once the gateway has answered. */
export function claimsCard() {
  const section = h("section", { class: "card stack claims", "aria-label": "Your claims", hidden: true });
  request("signin/claims")
    .catch(() => null)
    .then((/** @type {ClaimReport | null} */ report) => {
      if (report) fill(section, describe(report));
      section.hidden = !report;
    });
  return section;
}

/** @param {ClaimReport} report */
function describe({ claims, roles_claims, values, value_count, overage, unverified_email }) {
  /** @param {string[]} words */
  const codes = (words) => words.flatMap((word) => [h("code", {}, word), " "]);
  /** @param {string} title @param {(Node | string)[]} content */
  const fact = (title, content) => h("div", {}, h("h3", {}, title), h("p", {}, content));
  const more = value_count > values.length ? `and ${value_count - values.length} more` : "";
  return [
    h("div", {}, h("h2", {}, "For your administrator"), h("p", { class: "muted" }, "What the sign-in provider sent.")),
    overage &&
      notice(
        "warn",
        "Group overage",
        h(
          "p",
          {},
          "You are in too many groups for the provider to list. In Microsoft Entra, map app roles " +
            "instead, or limit the groups claim to the groups assigned to the application.",
        ),
      ),
    unverified_email && fact("Email address", ["Not used, because the provider has not verified it."]),
    fact("Claims that arrived", codes(claims)),
    fact("Roles are read from", codes(roles_claims)),
    fact("Values found there", values.length > 0 ? [...codes(values), more] : ["None"]),
  ];
}
