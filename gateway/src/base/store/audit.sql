-- The hash chain. It has no index but its key, because every call writes here.
CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    hash BYTEA NOT NULL,
    -- The JSON that was hashed, byte for byte.
    entry TEXT NOT NULL
);

-- What each full block of entries mentions, so that a search can skip the rest.
CREATE TABLE audit_blocks (
    block BIGINT PRIMARY KEY,
    earliest_ms BIGINT NOT NULL,
    latest_ms BIGINT NOT NULL,
    terms TEXT NOT NULL
);

-- The latest checkpoint and, once the log has been pruned, the one that it now starts from.
CREATE TABLE audit_checkpoints (
    purpose TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    signed TEXT NOT NULL
);

-- The idempotency keys of changing calls that were forwarded.
CREATE TABLE claims (
    -- Of the session and the key together.
    digest BYTEA PRIMARY KEY,
    -- Of the tool and the arguments.
    request BYTEA NOT NULL,
    -- Tells one attempt's claim from another's, so that each can release only its own.
    attempt BIGINT NOT NULL,
    claimed_ms BIGINT NOT NULL
);
CREATE INDEX claims_by_age ON claims (claimed_ms);
