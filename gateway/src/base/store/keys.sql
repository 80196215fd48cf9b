-- A key is published from the moment that it is here, and signs from `signs_from_ms`.
-- Old keys stay, because audit checkpoints are verified with them.
CREATE TABLE signing_keys (
    kid TEXT PRIMARY KEY,
    pkcs8 BYTEA NOT NULL,
    signs_from_ms BIGINT NOT NULL
);
