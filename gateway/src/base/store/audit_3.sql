-- The index now describes each entry. It is made from the chain, so gateways rebuild it.
DROP TABLE audit_blocks;
-- The columns go from small to large, since SQLite reads a row only as far as it must.
CREATE TABLE audit_blocks (
    block BIGINT PRIMARY KEY,
    earliest_ms BIGINT NOT NULL,
    latest_ms BIGINT NOT NULL,
    -- The approvals that the block mentions.
    approvals TEXT NOT NULL,
    -- Everything that it mentions, so that a search can skip it.
    terms TEXT NOT NULL,
    -- Each entry's time and terms.
    entries BYTEA NOT NULL
);

-- Every name that a person has signed in under. It is beside the chain, so that it can be erased.
CREATE TABLE audit_people (
    sub TEXT NOT NULL,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    -- The name and the address in lower case, each between two line breaks.
    folded TEXT NOT NULL,
    seen_ms BIGINT NOT NULL,
    PRIMARY KEY (sub, name, email)
);

-- An entry's redacted arguments with their salt. The entry holds the SHA-256 of this text.
CREATE TABLE audit_arguments (
    seq BIGINT PRIMARY KEY,
    kept TEXT NOT NULL
);

-- One row: the last check of the whole chain.
CREATE TABLE audit_verification (
    id BIGINT PRIMARY KEY,
    report TEXT NOT NULL
);

-- One row: the last entry that `audit.log` has written, and the lease on writing more.
CREATE TABLE audit_feed (
    id BIGINT PRIMARY KEY,
    seq BIGINT NOT NULL,
    leased_until_ms BIGINT NOT NULL
);
