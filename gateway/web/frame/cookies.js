// The gateway clears the app's cookies when the person changes, and sees only those for the root.
// So each other cookie gets a marker cookie there, as identity/session/jar.rs does for the server's.
// `Domain` is removed, or a cookie would escape the clearing and reach other apps. So is `Priority`,
// with which an app's cookies could make the browser evict the gateway's.

/* exported trackCookiePaths, markOwnFrame */

const RESERVED_COOKIES = "__Host-loggia";
const PATH_MARKER = `${RESERVED_COOKIES}-path.`;
/** As `MAX_NOTES` in jar.rs. */
const MAX_PATH_MARKERS = 50;
const nativeCookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");

function trackCookiePaths() {
  wrapDocumentCookie();
  if (window.CookieStore) wrapCookieStore(CookieStore.prototype);
}

/**
 * Tells the gateway that the next request for a document is from the app's own frame. The browser's
 * headers say the same for a frame inside it.
 * @param {"get" | "post" | undefined} method
 */
function markOwnFrame(method) {
  nativeCookie?.set?.call(document, `${RESERVED_COOKIES}-frame=${method}; Path=/; Secure; Max-Age=${method ? 20 : 0}`);
  // Reading waits until the cookie is stored, and so keeps the request from overtaking it.
  if (method) visibleCookies(document);
}

/** @param {Document} owner */
const visibleCookies = (owner) => String(nativeCookie?.get?.call(owner)).split("; ");

function wrapDocumentCookie() {
  Object.defineProperty(Document.prototype, "cookie", {
    ...nativeCookie,
    get() {
      return visibleCookies(this).filter((pair) => !pair.startsWith(RESERVED_COOKIES)).join("; ");
    },
    set(line) {
      const [pair, ...given] = String(line).split(";");
      const attributes = given.filter((it) => !/^\s*(domain|priority)\s*=/i.test(it));
      nativeCookie?.set?.call(this, [pair, ...attributes].join(";"));
      const stated = attributes.map((it) => /^\s*path\s*=\s*(\/.*?)\s*$/i.exec(it)?.[1]).findLast(Boolean);
      const lifetime = attributes.filter((it) => /^\s*(expires|max-age)\s*=/i.test(it));
      recordCookiePath(pair.split("=")[0], stated, lifetime);
    },
  });
}

/** @param {CookieStore} store */
function wrapCookieStore(store) {
  const { set, delete: remove, getAll } = store;
  Object.assign(store, {
    /** @param {any[]} given */
    async set(...given) {
      const [cookie] = given;
      if (given.length > 1) return Reflect.apply(set, this, given);
      await Reflect.apply(set, this, [{ ...cookie, domain: null }]);
      const expires = cookie.expires ? [`expires=${new Date(cookie.expires).toUTCString()}`] : [];
      const lifetime = cookie.maxAge ? [`max-age=${cookie.maxAge}`] : expires;
      const path = cookie.path ?? "/";
      // Browsers differ on whether they end the path with a slash.
      for (const spelling of new Set([path, path.replace(/\/?$/, "/")])) recordCookiePath(cookie.name, spelling, lifetime);
    },
    /** @param {any} cookie */
    delete(cookie) {
      return Reflect.apply(remove, this, [cookie?.domain ? { ...cookie, domain: null } : cookie]);
    },
    /** @param {any[]} given */
    async getAll(...given) {
      /** @type {CookieList} */
      const cookies = await Reflect.apply(getAll, this, given);
      return cookies.filter(({ name }) => !name?.startsWith(RESERVED_COOKIES));
    },
  });
}

/**
 * @param {string} name
 * @param {string | undefined} statedPath
 * @param {string[]} lifetime the cookie's attributes that say how long it lives
 */
function recordCookiePath(name, statedPath, lifetime) {
  const path = statedPath || location.pathname.replace(/\/[^/]*$/, "") || "/";
  if (path === "/") return;
  const marker = encodeURIComponent(`${name.trim()};${path}`);
  nativeCookie?.set?.call(document, [`${PATH_MARKER}${marker}=1; Path=/; Secure`, ...lifetime].join(";"));

  // Browsers list the oldest first.
  const markers = visibleCookies(document).filter((pair) => pair.startsWith(PATH_MARKER));
  for (const pair of markers.slice(0, -MAX_PATH_MARKERS)) {
    const [oldName, oldPath] = decodeURIComponent(pair.slice(PATH_MARKER.length, -"=1".length)).split(";");
    for (const expired of [`${oldName}=; Path=${oldPath}`, `${pair}; Path=/`]) {
      nativeCookie?.set?.call(document, `${expired}; Secure; Max-Age=0`);
    }
  }
}
