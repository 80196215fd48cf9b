// Where a navigation of the app's frame goes. Only the app's own documents may load there.

/* global APP_HOSTS, PAGE_ORIGIN, followWithinApp, markOwnFrame, onNavigate, openDetour, postToPage, submitCopy */
/* exported routeNavigations */

function routeNavigations() {
  markOwnFrame(undefined);
  onNavigate((event) => {
    if (event.destination.sameDocument) return;
    const to = new URL(event.destination.url);
    if (to.protocol === "blob:" || to.protocol === "data:") return openGenerated(event, to);
    // The browser hands `mailto:` and its like to another program, and the document stays.
    if (!to.protocol.startsWith("http")) return;
    if (isWithinApp(to)) {
      markOwnFrame(event.formData ? "post" : "get");
      followWithinApp(event);
    } else if (event.cancelable) {
      event.preventDefault();
      leaveApp(event, to);
    }
  });
}

/** @param {URL} to */
function isWithinApp({ origin: destination, pathname }) {
  if (destination !== PAGE_ORIGIN || origin !== PAGE_ORIGIN) return destination === origin;
  return pathname.split("/", 3).join() === location.pathname.split("/", 3).join();
}

/**
 * @param {NavigateEvent} event
 * @param {URL} to
 */
function leaveApp({ formData, sourceElement }, to) {
  const isOnPage = to.origin === PAGE_ORIGIN || to.origin.endsWith(APP_HOSTS);
  const comesBack = Boolean(formData) || hasReturnAddress(to);
  const isPrivate = sourceElement?.matches("[rel~=noreferrer i], [referrerpolicy=no-referrer i]");
  if (!navigator.userActivation.isActive || (isOnPage && !formData)) {
    // A post is for the app to make again, in the window that the page offers.
    postToPage({ type: "elsewhere", href: to.href, comesBack, isPost: Boolean(formData) });
    if (!isOnPage) dispatchEvent(new Event("loggia:elsewhere"));
  } else if (formData) {
    openDetour((name) => submitCopy(sourceElement, to.href, formData, name));
  } else if (comesBack && !isPrivate) {
    openDetour((name) => open(to, name));
  } else {
    open(to, "_blank", isPrivate ? "noreferrer" : "noopener");
  }
}

/**
 * Whether the address looks like a sign-in or a payment: it names this app's host, or is a SAML request.
 * @param {URL} to
 */
function hasReturnAddress({ searchParams }) {
  return searchParams.has("SAMLRequest") || [...searchParams.values()].some((it) => it.includes(location.host));
}

/**
 * What a script has made would replace the app, and has no bridge. The browser gives `data:` no tab.
 * @param {NavigateEvent} event
 * @param {URL} to
 */
function openGenerated(event, { href, protocol }) {
  if (event.downloadRequest !== null || !event.cancelable) return;
  event.preventDefault();
  if (protocol === "blob:" && navigator.userActivation.isActive) open(href, "_blank");
  else Object.assign(document.createElement("a"), { href, download: "" }).click();
}
