-- An agent's link to /mcp.
CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    -- NULL for a service.
    session TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    sub TEXT NOT NULL,
    -- What the person allowed, and to whom, as JSON.
    consent TEXT NOT NULL,
    -- With a refresh token, this gives the tokens that follow it.
    salt TEXT NOT NULL,
    allowed_ms BIGINT NOT NULL,
    -- NULL once the code has been exchanged.
    code_expires_ms BIGINT,
    -- The gateway that last loaded it, and when.
    gateway TEXT NOT NULL DEFAULT '',
    used_ms BIGINT NOT NULL DEFAULT 0,
    -- When a gateway last loaded it while another may have had it cached.
    shared_ms BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX connections_by_session ON connections (session);
CREATE INDEX connections_by_sub ON connections (sub);
CREATE INDEX connections_by_code_expiry ON connections (code_expires_ms);

-- Only digests are stored. Generation 0 is the authorization code, whose access token nobody gets.
CREATE TABLE connection_tokens (
    refresh TEXT PRIMARY KEY,
    access TEXT NOT NULL UNIQUE,
    connection TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    generation BIGINT NOT NULL,
    issued_ms BIGINT NOT NULL,
    UNIQUE (connection, generation)
);

-- What the agent is working on in each app.
CREATE TABLE connection_contexts (
    connection TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    app TEXT NOT NULL,
    context TEXT NOT NULL,
    PRIMARY KEY (connection, app)
);

-- The tools that a session's tabs have had in each page app, as a JSON array.
CREATE TABLE page_tools (
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    app TEXT NOT NULL,
    tools TEXT NOT NULL,
    PRIMARY KEY (session, app)
);

-- A page tool's call on its way to a tab, and its result on the way back. A row lasts seconds.
CREATE TABLE tab_calls (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    connection TEXT NOT NULL,
    -- The tool's name and arguments, as JSON.
    request TEXT NOT NULL,
    -- 1 once a tab has taken it.
    taken BIGINT NOT NULL,
    result TEXT,
    asked_ms BIGINT NOT NULL
);
CREATE INDEX tab_calls_by_age ON tab_calls (asked_ms);
