CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    sub TEXT NOT NULL,
    -- These four are JSON.
    state TEXT NOT NULL,
    request TEXT NOT NULL,
    consent TEXT NOT NULL,
    outcome TEXT NOT NULL,
    -- 1 while the state can still lead to a call.
    live BIGINT NOT NULL,
    asked_ms BIGINT NOT NULL,
    -- When a live row lapses, and when any other is deleted.
    expires_ms BIGINT NOT NULL
);
CREATE INDEX approvals_by_person ON approvals (sub, live, asked_ms);
CREATE INDEX approvals_by_expiry ON approvals (live, expires_ms);
