/** The types that the scripts in this folder share. */

/** A tool as `getTools()` describes it, less its window and origin. */
interface Descriptor {
  name: string;
  title: string;
  description: string;
  inputSchema?: object;
  outputSchema?: object;
  annotations?: Record<string, boolean>;
}

/** How far a call has come: a filled form `waits` for the person, and a submitted one `navigates`. */
type Stage = "runs" | "waits" | "navigates";

interface Invocation {
  signal: AbortSignal;
  onStage(stage: Stage): void;
}

interface Registered {
  /** Its descriptor as JSON, so that later changes to the app's object do not count. */
  json: string;
  name: string;
  window: Window;
  run(input: any, invocation: Invocation): Promise<unknown>;
}

/** A result as the browser would pass it on: JSON, or text, or neither for `undefined`. */
interface Output {
  json?: string;
  text?: string;
}

/** The tools of a document and of the same-origin frames inside it. */
interface SharedRegistry {
  tools: Set<Registered>;
  /** What `waitForToolsUntil` was given, until it settles. */
  pending: Set<Promise<unknown>>;
  changes: EventTarget;
}

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** What a history entry keeps for the person's return. The page holds it, and does not look inside. */
interface SavedEntry {
  documentId: number;
  state: unknown;
  scroll: [number, number];
}
