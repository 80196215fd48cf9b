// Has the page keep the app's history. The other end is page/frames/app-history.js.
//
// A frame's own entries die when the page reloads, and a sandboxed frame cannot go back past a visit to
// another app. So links and `pushState` replace the frame's entry, and the page adds one of its own.
// Two kinds of entry stay the frame's own: a form's POST, which cannot be made a replacement, and those
// of an app that handles `navigate`, which would find the event already cancelled.

/* global onNavigate, onPageMessage, postToPage */
/* exported shareHistory, followWithinApp */

const { pushState, replaceState } = History.prototype;
const NEXT_LOAD = "loggia-entry";

/** Entries with one id are reached from each other without a load. */
let documentId = Math.random();
let listensToNavigate = false;
let reportedLocation = "";
/**
 * Set while a replacement stands in for a push.
 * @type {SavedEntry | undefined}
 */
let pushedFrom;

const hasRouter = () => listensToNavigate || Boolean(navigation.onnavigate);

/** @returns {SavedEntry} */
const saveEntry = () => ({ documentId, state: history.state, scroll: [scrollX, scrollY] });

function shareHistory() {
  const arrival = navigation?.activation?.navigationType;
  if (navigation) delegateHistory();
  // A frame's first document is a push that made no entry.
  reportLocation(arrival === "push" && !navigation.canGoBack ? "replace" : arrival);
  navigation?.addEventListener("currententrychange", ({ navigationType }) => reportLocation(navigationType));
  for (const type of ["popstate", "hashchange"]) addEventListener(type, () => reportLocation());
  const changes = { childList: true, subtree: true, characterData: true };
  new MutationObserver(() => reportLocation()).observe(document.head ?? document.documentElement, changes);
}

/** @param {string | null} [how] what became of the frame's own history */
function reportLocation(how) {
  const [left, now] = [pushedFrom, `${location.href} ${document.title}`];
  pushedFrom = undefined;
  if (now === reportedLocation && !left && how !== "push" && how !== "traverse") return;
  reportedLocation = now;
  postToPage({ type: "location", href: location.href, title: document.title, how, left });
}

function delegateHistory() {
  restoreAfterLoad();
  onPageMessage("traverse", traverse);
  onNavigate(replaceFragment);
  /** @type {(delta: number) => void} */
  const go = (delta) => (delta ? postToPage({ type: "go", delta }) : location.reload());
  Object.assign(History.prototype, {
    /** @param {Parameters<History["pushState"]>} entry */
    pushState(...entry) {
      if (hasRouter()) pushState.apply(this, entry);
      else asPush(() => replaceState.apply(this, entry));
    },
    go: (delta = 0) => go(delta | 0),
    back: () => go(-1),
    forward: () => go(1),
  });

  const { back, forward } = Navigation.prototype;
  /** @type {(delta: number) => NavigationResult} */
  const leave = (delta) => (go(delta), { committed: new Promise(() => {}), finished: new Promise(() => {}) });
  Object.assign(Navigation.prototype, {
    back: (/** @type {NavigationOptions} */ options) => (hasRouter() ? back.call(navigation, options) : leave(-1)),
    forward: (/** @type {NavigationOptions} */ options) => (hasRouter() ? forward.call(navigation, options) : leave(1)),
  });
  Object.defineProperty(navigation, "addEventListener", {
    configurable: true,
    writable: true,
    value: (/** @type {Parameters<EventTarget["addEventListener"]>} */ ...listening) => {
      listensToNavigate ||= listening[0] === "navigate";
      EventTarget.prototype.addEventListener.apply(navigation, listening);
    },
  });
}

/** @param {() => void} replace */
function asPush(replace) {
  pushedFrom = saveEntry();
  try {
    replace();
  } finally {
    pushedFrom = undefined;
  }
}

/** @param {NavigateEvent} event */
const isPlainPush = ({ navigationType, formData, downloadRequest, cancelable }) =>
  navigationType === "push" && !formData && downloadRequest === null && cancelable && !hasRouter();

/** @param {NavigateEvent} event */
function replaceFragment(event) {
  if (!event.hashChange || !isPlainPush(event)) return;
  event.preventDefault();
  asPush(() => location.replace(event.destination.url));
}

/**
 * The frame is about to load another of the app's addresses.
 * @param {NavigateEvent} event
 */
function followWithinApp(event) {
  if (event.navigationType === "traverse") return;
  const href = event.destination.url;
  const left = isPlainPush(event) ? saveEntry() : undefined;
  if (left) {
    event.preventDefault();
    location.replace(href);
  }
  // After the replacement's own event, since the page goes by the last that it hears.
  postToPage({ type: "leaving", href, left, isPost: Boolean(event.formData), byPerson: navigator.userActivation.isActive });
}

/** @param {{href: string, saved?: SavedEntry, delta?: number}} entry where the page has gone back or forward to */
async function traverse({ href, saved, delta }) {
  postToPage({ type: "left", href: location.href, left: saveEntry() });
  const own = delta ? navigation.entries()[(navigation.currentEntry?.index ?? NaN) + delta] : undefined;
  if (own?.url === href) {
    const { committed, finished } = navigation.traverseTo(own.key);
    finished?.catch(() => {});
    // The sandbox refuses if the page would have to move too.
    if ((await committed?.catch(({ name }) => name)) !== "SecurityError") return;
  }
  if (hasRouter()) return location.replace(href);
  if (saved?.documentId !== documentId) {
    if (saved) keepForNextLoad(href, saved);
    return location.replace(href);
  }
  const oldURL = location.href;
  replaceState.call(history, saved.state, "", href);
  dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
  if (oldURL !== href && oldURL.split("#")[0] === href.split("#")[0]) {
    dispatchEvent(new HashChangeEvent("hashchange", { oldURL, newURL: href }));
  }
  setTimeout(() => restoreScroll(saved));
}

/**
 * The next document needs its state before its first script runs, too soon to ask the page.
 * @param {string} href
 * @param {SavedEntry} saved
 */
function keepForNextLoad(href, saved) {
  try {
    const state = survivesJson(saved.state) ? saved.state : null;
    sessionStorage.setItem(NEXT_LOAD, JSON.stringify({ ...saved, state, href }));
  } catch {
    // The state refers to itself, or the storage is full.
  }
}

/** @type {(value: unknown) => boolean} */
const survivesJson = (value) =>
  Object(value) !== value ||
  ([Object, Array].includes(Object(value).constructor) && Object.values(Object(value)).every(survivesJson));

function restoreAfterLoad() {
  const saved = JSON.parse(sessionStorage.getItem(NEXT_LOAD) ?? "null");
  sessionStorage.removeItem(NEXT_LOAD);
  if (saved?.href !== location.href) return;
  documentId = saved.documentId;
  replaceState.call(history, saved.state, "");
  addEventListener("load", () => restoreScroll(saved));
}

/** @param {SavedEntry} saved */
function restoreScroll({ scroll: [left, top] }) {
  if (history.scrollRestoration === "auto") window.scrollTo({ left, top, behavior: "instant" });
}
