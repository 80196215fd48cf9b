/** The types that the modules in this folder share. */

/**
 * `failed`: what loaded is not the app, so probably an error page.
 * `away`: the app sent the frame to another site, and has no document to return to.
 * `stopped`: it sent the page too many messages, or was closed.
 */
export type FrameState = "loading" | "ready" | "failed" | "away" | "stopped";

/** A navigation that has begun in the frame. */
export interface Destination {
  path: string;
  /** The app's own document began it, so the frame has somewhere to return to. */
  byApp?: boolean;
  byPerson?: boolean;
  isPost?: boolean;
  /** The gateway refused it once, and the page is repeating it. */
  wasRefused?: boolean;
  /** If it adds a history entry: the saved state of the entry that it leaves. */
  left?: unknown;
}

/** An address that the frame cannot show, and that the page offers to open. */
export interface Offer {
  site: string;
  href: string;
  /** A `detour` goes to the site and comes back. A `replay` starts again from the app, in a window. */
  kind: "link" | "detour" | "replay";
}

export interface HistoryEntry {
  id: number;
  path: string;
  /** The Navigation API's key for the tab's entry that last showed it. */
  tabKey?: string;
  /** The bridge's `SavedEntry`. */
  saved?: unknown;
  /** The tab's history has no entry for it yet. */
  isNew?: boolean;
}
