// What the gateway's audit endpoints answer. docs/audit-format.md describes each field.

export interface Named {
  sub: string;
  name?: string;
  email?: string;
}

export interface Entry {
  at?: string;
  kind?: string;
  outcome?: string;
  sub?: string;
  caller?: string;
  detail?: {
    asked_by?: string;
    method?: string;
    answered_in?: string;
    declined_by?: string;
    tools?: unknown;
    reason?: string;
    user?: string;
  };
}

export interface Line {
  seq: number;
  hash: string;
  /** Text, if it was damaged. */
  entry: Entry;
  person?: { name: string; email: string };
}

export interface Story {
  seq: number;
  at?: string;
  kind?: string;
  outcome?: string;
  person?: Named;
  caller?: "agent" | "person";
  front_end?: string;
  client?: string;
  client_name?: string;
  address?: string;
  app?: string;
  app_title?: string;
  tool?: string;
  changing: boolean;
  arguments?: unknown;
  arguments_are?: "cut" | "shortened" | "erased" | "altered";
  approval?: string;
  answers?: { by: Named; answer: string; method?: string }[];
  rules?: string[];
  observed?: { rule: string; would: string }[];
  entries: Line[];
  entries_left_out?: number;
}

export interface Page {
  stories: Story[];
  next: number | null;
  everyone: boolean;
}

export interface Counts {
  ran: number;
  refused: number;
  approved: number;
}

export interface Activity {
  quarters: (Counts & { at: string })[];
  tools: { name: string; calls: number }[];
  clients: { name: string; calls: number }[];
  partial: boolean;
}

export interface Suggestions {
  people: Named[];
  apps: { id: string; title: string }[];
  rules: string[];
}

export interface ChainStatus {
  first: number;
  last: number;
  verification: Report | null;
}

export interface Report {
  at: string;
  first: number;
  verified: number;
  head: { seq: number; hash: string };
  fault: { message: string } | null;
}
