/** The shapes of docs/http-api.md, and the part of WebMCP that the page uses. */

export type { LoggiaResult as Result } from "../bridge.js";
import type { LoggiaResult } from "../bridge.js";

export interface Site {
  personas: { id: string; name: string; roles: string[] }[];
  /** What people call the OpenID Connect provider, if there is one. */
  provider: string | null;
  demo: boolean;
  /** The URL to give an MCP client, if that is turned on. */
  mcp?: string;
}

export interface ClaimReport {
  claims: string[];
  roles_claims: string[];
  values: string[];
  value_count: number;
  overage: boolean;
  unverified_email?: boolean;
}

export interface User {
  sub: string;
  name: string;
  email: string;
  roles: string[];
  /** The provider's own `sub`. A persona has none. */
  subject?: string;
}

export interface Absence {
  name: string;
  code: string;
  message: string;
}

export interface App {
  id: string;
  title: string;
  status: "up" | "down" | "loading" | "needs_signin";
  /** Only while some are up and others are down. */
  replicas?: { up: number; total: number };
  tools: "server" | "page" | "openapi" | "mcp" | "none";
  open?: "tab" | "never";
  allow?: string[];
  called_from?: string[];
  url: string;
  absent?: Absence[];
}

export interface LockedApp {
  id: string;
  title: string;
  roles: string[];
  /** These two only if it has service workers. */
  url?: string;
  allow?: string[];
}

export interface Schema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema | boolean>;
  required?: string[];
  enum?: unknown[];
  format?: string;
  default?: unknown;
}

export interface Tool {
  name: string;
  app: string;
  title?: string;
  description: string;
  inputSchema?: Schema;
  outputSchema?: Schema;
  annotations?: { readOnlyHint?: boolean; untrustedContentHint?: boolean; consequentialHint?: boolean };
}

export interface SurfacePart {
  apps: App[];
  tools: Tool[];
  /** The steady list of each app for which it differs from `tools`. */
  steady: Tool[];
}

export interface Budget {
  max_tools: number;
  max_bytes: number;
  max_changes: number;
}

export interface Surface extends SurfacePart {
  budget: Budget;
  user: User | null;
  /** Whether the person may see the gateway's status. */
  operator?: boolean;
  revision: string;
  locked: LockedApp[];
}

export interface Answer {
  result: LoggiaResult;
  surface?: SurfacePart;
  context?: { app: string; value: string };
  open?: { app: string; path?: string };
  run?: { app: string; name: string; input: Input; approval_id?: string };
}

export type Input = Record<string, unknown>;

/** Who made a call. To the gateway, all but `person` are the agent. */
export type Caller = "agent" | "person" | "inspector" | "script";

export interface ModelContext {
  registerTool(
    tool: Omit<Tool, "app"> & {
      execute(input?: Input, options?: { signal?: AbortSignal }): Promise<unknown>;
    },
    options: { signal: AbortSignal },
  ): Promise<void> | void;
  waitForToolsUntil?(promise: Promise<unknown>): void;
  getTools?(): Promise<{ name: string }[]>;
  executeTool?(tool: { name: string }, input: Input): Promise<unknown>;
}

declare global {
  interface Document {
    modelContext?: ModelContext;
  }
  interface Navigator {
    modelContext?: ModelContext;
  }
}
