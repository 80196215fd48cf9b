// The app in a window of its own: back from another site, or opened by a link or a bookmark.
// The other end is page/frames/detour.js.

/* global PAGE_ORIGIN, documentSettled, fromGateway, onNavigate, postToPage */
/* exported openDetour, awaitDetours, reportFromWindow */

/** The prefix of a detour window's name. When such a window is back at the app, the frame takes its address. */
const DETOUR = "loggia-detour";
/** The broadcast channel by which a window with no opener reaches the frame. */
const VISITS = "loggia-visits";
/** After this long, a visit from another site is no longer taken for the person's return. */
const DETOUR_LIFETIME_MS = 600_000;
const HAND_BACK_TIMEOUT_MS = 2_000;

/** @type {{name: string, window: Window, openedAt: number} | undefined} */
let detour;

/**
 * Opens a window for a site that will send the person back.
 * @param {(name: string) => void} navigate
 */
function openDetour(navigate) {
  const name = `${DETOUR}-${Math.random()}`;
  const opened = open("", name);
  if (!opened) return;
  detour = { name, window: opened, openedAt: Date.now() };
  navigate(name);
  // Alone, the site would get no handle on the app. `noopener` would also drop the window's name.
  opened.opener = null;
}

function awaitDetours() {
  const visits = new BroadcastChannel(VISITS);
  visits.onmessage = ({ data }) => {
    // A site that isolates its windows takes the name too, and makes the window look closed.
    const wasCutOff = detour?.window.closed && Date.now() - detour.openedAt < DETOUR_LIFETIME_MS;
    if (!data) return wasCutOff ? location.reload() : postToPage({ type: "visited" });
    if (!detour || data.name !== detour.name) return;
    visits.postMessage({ taken: data.name });
    if (data.href) location.assign(data.href);
    else location.reload();
  };
}

/** @param {() => boolean} isSignedIn */
function reportFromWindow(isSignedIn) {
  // A post cannot be repeated in the frame.
  const href = () => (fromGateway.posted ? undefined : location.href);
  if (window.name.startsWith(DETOUR)) return handBack(href());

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
  // The page opened this window, and closes it.
  if (opener) return opener.top.postMessage({ type: "returned", href }, PAGE_ORIGIN);
  const [visits, { name }] = [new BroadcastChannel(VISITS), window];
  visits.onmessage = ({ data }) => data?.taken === name && close();
  visits.postMessage({ name, href });
  // The frame has moved on, so the app carries on here.
  setTimeout(() => {
    window.name = "";
    if (href) location.reload();
    else location.replace("/");
  }, HAND_BACK_TIMEOUT_MS);
}
