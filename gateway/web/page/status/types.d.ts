/** The answer of `GET /_loggia/status`. */
export interface Status {
  version: string;
  apps: AppStatus[];
  store: Store;
  /** Null while the database does not answer. */
  flows: Flow[] | null;
  config: Config;
  pauses: Pause[];
  /** Null while the database does not answer. */
  observed: ObservedRule[] | null;
}

export interface Store {
  kind: "SQLite" | "PostgreSQL";
  writable: boolean;
  audit_queued: number;
  audit_unchained: number;
}

export interface Pause {
  /** A pattern, or null for every agent. */
  tools: string | null;
  reason: string | null;
  by: string;
  since: string;
  unmatched: { nearest: string | null } | null;
}

export interface ObservedRule {
  rule: string;
  effect: string;
  calls: number;
  first: string | null;
  tools: { tool: string; would: "deny" | "confirm" | "rate_limit"; calls: number; last: string }[];
}

export interface AppStatus {
  id: string;
  title: string;
  roles: string[];
  tools: "server" | "page" | "openapi" | "mcp" | "none";
  upstreams: { address: string; state: "up" | "draining" | "down" }[];
  dropped: { name: string; message: string }[];
  /** What it could not do that a setting would allow. */
  hints: { setting: string; message: string; count: number; last_seen: string }[];
}

export interface Flow {
  from: string;
  type: string;
  to: string;
  waiting: number;
  lag_seconds: number;
  problem: { event: string | null; code: string; message: string } | null;
}

export interface Config {
  digest: string;
  files: Record<string, string>;
  in_force_since: string;
  unapplied: Mistake[];
  /** In force, and `loggia check` fails on them. */
  loose_ends: Mistake[];
  unmatched: Unmatched[];
}

/** A rule's pattern that matches none of the tools that `apps` have listed. */
export interface Unmatched {
  rule: string;
  pattern: string;
  nearest: string | null;
  apps: string[];
}

export interface Mistake {
  file: string;
  line: number | null;
  key: string;
  problem: string;
  fix: string;
}
