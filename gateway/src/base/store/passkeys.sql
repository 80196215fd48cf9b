CREATE TABLE passkeys (
    -- The credential's id, in base64url.
    id TEXT PRIMARY KEY,
    sub TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The public key and its counter, as JSON.
    credential TEXT NOT NULL,
    added_ms BIGINT NOT NULL,
    used_ms BIGINT
);
CREATE INDEX passkeys_by_person ON passkeys (sub);

CREATE TABLE passkey_challenges (
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The one thing that answering it allows.
    purpose TEXT NOT NULL,
    -- The challenge and what else its answer is checked against, as JSON.
    ceremony TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (session, purpose)
);
