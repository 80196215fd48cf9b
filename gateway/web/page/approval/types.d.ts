/** The shapes of the approval and passkey endpoints in docs/http-api.md. */

import type { Input } from "../types.js";

export interface Review {
  title: string;
  summary: string;
  facts: { label: string; value: string }[];
  table?: { columns: string[]; rows: string[][] };
}

export interface Approval {
  id: string;
  state: "pending" | "approved" | "forwarded";
  app: string;
  tool: string;
  description: string;
  arguments: Input;
  review: Review | null;
  reasons: string[];
  caller: "agent" | "person";
  from_this_session: boolean;
  expires_in_ms: number;
}

export interface Settled {
  state: "done" | "declined" | "revoked" | "expired" | "outdated" | "abandoned";
  /** The app's, if it refused the approved call. */
  refusal: { code: string; message: string } | null;
}

export interface Inbox {
  approvals: Approval[];
  method: "passkey" | "click";
  has_passkey: boolean;
}

export interface Passkey {
  id: string;
  name: string;
  added_ms: number;
  used_ms: number | null;
}
