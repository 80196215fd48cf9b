// The app in a window of its own: back from another site, or opened by a link or a bookmark.
// The other end is page/frames/detour.js.

/* global PAGE_ORIGIN, documentSettled, fromGateway, onNavigate, postToPage */
/* exported openDetour, awaitDetours, reportFromWindow */

/** How a window's name starts if the app's first address in it belongs in the frame. */
const DETOUR = "loggia-detour";
/** A site that isolates its windows cuts them off from their opener. This still reaches the frame. */
const VISITS = "loggia-visits";
/** After this long, a visit from another site is no longer taken for the person's return. */
const DETOUR_LIFETIME_MS = 600_000;

/** @type {Window | null | undefined} */
let detour;

/**
 * Opens a site that will send the person back. Returns the window's name.
 * @param {string} href
 */
function openDetour(href) {
  const name = `${DETOUR}-${Math.random()}`;
  const opened = (detour = open(href, name));
  setTimeout(() => detour === opened && (detour = undefined), DETOUR_LIFETIME_MS);
  return name;
}

function awaitDetours() {
  new BroadcastChannel(VISITS).onmessage = () => (detour?.closed ? location.reload() : postToPage({ type: "visited" }));
}

/** @param {() => boolean} isSignedIn */
function reportFromWindow(isSignedIn) {
  // A post cannot be repeated in the frame.
  const href = () => (fromGateway.posted ? undefined : location.href);
  if (opener && window.name.startsWith(DETOUR)) return handBack(href());

  let isLeaving = false;
  onNavigate(({ destination }) => (isLeaving = !destination.sameDocument));
  const report = () => {
    if (isLeaving || !isSignedIn()) return;
    if (opener) opener.top?.postMessage({ type: "visited", href: href() }, PAGE_ORIGIN);
    else if (isFromAnotherSite()) new BroadcastChannel(VISITS).postMessage(null);
  };
  void documentSettled.then(report);
  navigation?.addEventListener("currententrychange", () => opener && report());

  // An app that loads the bridge is made for the page, and its buttons work only there.
  addEventListener("loggia:bridge", () => {
    if (opener || fromGateway.posted || origin === PAGE_ORIGIN) return;
    if (isFromAnotherSite()) new BroadcastChannel(VISITS).postMessage(null);
    const { hostname, pathname, search, hash } = location;
    location.replace(`${PAGE_ORIGIN}/apps/${hostname.split(".")[0]}${pathname}${search}${hash}`);
  });
}

const isFromAnotherSite = () => ![undefined, origin, PAGE_ORIGIN].includes(URL.parse(document.referrer)?.origin);

/**
 * The app's scripts must not run here. A code in the address works once, and what they need to redeem
 * it is in the frame's `sessionStorage`.
 * @param {string | undefined} href
 */
function handBack(href) {
  stop();
  if (!isSameOrigin(opener)) {
    return opener.top.postMessage({ type: "returned", href }, PAGE_ORIGIN);
  }
  if (href) opener.location.assign(href);
  else opener.location.reload();
  close();
}

/** @param {Window} other */
function isSameOrigin(other) {
  try {
    return other.origin === origin;
  } catch {
    return false;
  }
}
