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
  /** Of a connected agent. Unless `is_verified`, it is that agent's own claim. */
  client_name: string | null;
  is_verified: boolean | null;
  from_this_session: boolean;
  expires_in_ms: number;
  /** Set if the request is someone else's, and this person may be its approver. */
  asker: { name: string; email: string } | null;
  approvers: Approvers | null;
  /** It waits for this person's answer. */
  can_approve: boolean;
  can_run: boolean;
}

export interface Approvers {
  /** Null if the asker's own approval is not needed. */
  asker_approved: boolean | null;
  rules: { rule: string; roles: string[]; approved_by: string | null }[];
}

export interface Settled {
  state: "done" | "declined" | "revoked" | "expired" | "outdated" | "abandoned";
  /** The app's, if it refused the approved call. */
  refusal: { code: string; message: string } | null;
  /** The approver who said no. */
  declined_by: string | null;
}

export interface Ended extends Settled {
  id: string;
  app: string;
  tool: string;
  review: Pick<Review, "title"> | null;
  ended_ms: number;
}

export interface Inbox {
  approvals: Approval[];
  /** How many of other people's requests did not fit. */
  more: number;
  method: "passkey" | "click";
  has_passkey: boolean;
}

export interface Passkey {
  id: string;
  name: string;
  added_ms: number;
  used_ms: number | null;
}
