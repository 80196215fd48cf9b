// The last context that each app gave this tab's agent. It is stored with the tab, since the agent
// still means the same thing after a reload.

import { isLoaded, surface, surfaceChanged } from "./surface.js";

const KEY = "loggia.contexts";

/** @type {{person?: string, byApp: [string, string][]}} */
const stored = JSON.parse(sessionStorage.getItem(KEY) ?? '{"byApp": []}');
const contexts = new Map(stored.byApp);

// The session may have ended while no document was here to see it.
const stopListening = surfaceChanged.listen(() => {
  if (!isLoaded()) return;
  stopListening();
  if (stored.person === surface.user?.sub) return;
  contexts.clear();
  sessionStorage.removeItem(KEY);
});

/** @param {string} app */
export const contextFor = (app) => contexts.get(app);

/** @param {{app: string, value: string}} context */
export function setContext({ app, value }) {
  if (contexts.get(app) === value) return;
  contexts.set(app, value);
  sessionStorage.setItem(KEY, JSON.stringify({ person: surface.user?.sub, byApp: [...contexts] }));
}
