-- A gateway of the last release cannot read this table, and so stops trusting its sessions.
DROP TABLE notices;
CREATE TABLE notices (
    id BIGINT PRIMARY KEY,
    -- The largest BIGINT until the notice is numbered, some time after it commits.
    batch BIGINT NOT NULL,
    notice TEXT NOT NULL,
    posted_ms BIGINT NOT NULL
);
CREATE INDEX notices_by_batch ON notices (batch);
