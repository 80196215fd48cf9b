-- What ties a session to the provider that signed its person in.
CREATE TABLE oidc_links (
    session TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    issuer TEXT NOT NULL,
    -- The provider's own session.
    sid TEXT,
    -- Sealed with a key that is not in the database.
    tokens TEXT NOT NULL,
    -- Which claims arrived, as JSON.
    report TEXT NOT NULL,
    -- When the provider last vouched for the person.
    vouched_ms BIGINT NOT NULL,
    -- From then on, a gateway that does not hold the session asks the provider before it serves it.
    stale_ms BIGINT NOT NULL,
    -- When the next refresh is due, or the lease of the one under way runs out.
    due_ms BIGINT NOT NULL,
    lease TEXT,
    -- The digest of the sign-in cookie of the browser that has the session.
    browser TEXT
);
CREATE INDEX oidc_links_by_browser ON oidc_links (browser);
CREATE INDEX oidc_links_by_sid ON oidc_links (sid);

-- Logout tokens that were used, for as long as they would otherwise pass.
CREATE TABLE oidc_logouts (
    digest TEXT PRIMARY KEY,
    expires_ms BIGINT NOT NULL
);
CREATE INDEX oidc_logouts_by_expiry ON oidc_logouts (expires_ms);
