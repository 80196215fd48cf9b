CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    sub TEXT NOT NULL,
    -- The person as JSON.
    person TEXT NOT NULL,
    signed_in_ms BIGINT NOT NULL,
    -- The nearer of the idle and the absolute deadline.
    expires_ms BIGINT NOT NULL,
    -- When the person was last made to prove who they are; 0 if the provider only remembered them.
    proved_ms BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_sub ON sessions (sub);
CREATE INDEX sessions_by_expiry ON sessions (expires_ms);

-- Only digests are stored, so a copy of the database signs nobody in.
CREATE TABLE cookies (
    digest TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The app whose host the cookie is for; NULL for the page's.
    app TEXT
);
CREATE INDEX cookies_by_session ON cookies (session);

CREATE TABLE tickets (
    -- Of the ticket, the app and the browser together.
    digest TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    expires_ms BIGINT NOT NULL
);
CREATE INDEX tickets_by_session ON tickets (session);
CREATE INDEX tickets_by_expiry ON tickets (expires_ms);
